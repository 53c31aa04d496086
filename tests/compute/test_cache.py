import os
import subprocess
import sys

import jax
import pytest

from tailhedge.compute.cache import CheckedCache, enable_compile_cache


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_cache_is_used_only_while_it_is_private(tmp_path, monkeypatch):
    settings = {}
    monkeypatch.delenv("TAILHEDGE_NO_CACHE", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    monkeypatch.setattr("jax._src.compilation_cache.get_file_cache", None)  # restored afterwards
    enable_compile_cache()
    assert settings.pop("jax_compilation_cache_dir") == str(tmp_path / "compiled")
    assert (tmp_path / "compiled").stat().st_mode & 0o777 == 0o700
    (tmp_path / "compiled").chmod(0o777)
    enable_compile_cache()
    assert "jax_compilation_cache_dir" not in settings


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:9] + b"?" + x[10:], lambda x: bytes(4)]
)
def test_a_damaged_entry_is_never_given_out(tmp_path, damage):
    cache = CheckedCache(str(tmp_path), max_size=1000)
    cache.put("key", b"a compiled program")
    (entry,) = tmp_path.glob("*-cache")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("key") is None
    cache.put("key", b"a compiled program")
    assert cache.get("key") == b"a compiled program"


def test_jax_replaces_a_damaged_entry_in_silence(tmp_path):
    script = f"""
import pathlib, jax, platformdirs
from tailhedge.compute.cache import enable_compile_cache
folder = pathlib.Path({str(tmp_path)!r})
platformdirs.user_cache_path = lambda name: folder
enable_compile_cache()
double = jax.jit(lambda x: 2 * x)
double(1.0)
(entry,) = folder.rglob("*-cache")
entry.write_bytes(b"damaged")
jax.clear_caches()
assert double(2.0) == 4 and entry.stat().st_size > 100
"""
    clean = {k: x for k, x in os.environ.items() if not k.startswith(("TAILHEDGE", "JAX_COMP"))}
    done = subprocess.run([sys.executable, "-c", script], env=clean, capture_output=True, text=True)
    assert (done.returncode, "cache" in done.stderr) == (0, False), done.stderr
