import os

import jax
import pytest

from tailhedge.compute.cache import enable_compile_cache


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_cache_is_used_only_while_it_is_private(tmp_path, monkeypatch):
    settings = {}
    monkeypatch.delenv("TAILHEDGE_NO_CACHE", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    enable_compile_cache()
    assert settings.pop("jax_compilation_cache_dir") == str(tmp_path / "compiled")
    assert (tmp_path / "compiled").stat().st_mode & 0o777 == 0o700
    (tmp_path / "compiled").chmod(0o777)
    enable_compile_cache()
    assert "jax_compilation_cache_dir" not in settings
