"""A desk's P&L against a cash ledger that is kept from what really happened."""

import datetime as dt
import math
import random

import pytest
import QuantLib as ql

NYSE = ql.UnitedStates(ql.UnitedStates.NYSE)
DAYS = [day.ISO() for day in NYSE.businessDayList(ql.Date(13, 4, 2026), ql.Date(29, 5, 2026))]
LAST = 16
"""The session on which the book and the last future expire."""


class Ledger:
    """One bank account. Futures settle at each close on which the desk decides."""

    def __init__(self, rate, dividend):
        self.rate, self.dividend = rate, dividend
        self.cash, self.session, self.legs, self.premiums = 0.0, 0, [], 0.0
        self.held, self.marks, self.spots = {}, {}, {}

    def future(self, expiry, session):
        years = max(expiry - session, 0) / 252
        return self.spots[min(session, expiry)] * math.exp((self.rate - self.dividend) * years)

    def option(self, kind, strike, expiry, volatility):
        years = (expiry - self.session) / 252
        side = ql.Option.Call if kind == "call" else ql.Option.Put
        forward, discount = self.future(expiry, self.session), math.exp(-self.rate * years)
        return ql.blackFormula(side, strike, forward, volatility * years**0.5, discount)

    def options(self, volatility):
        return sum(
            size * self.option(*terms, skew * volatility) for *terms, size, skew in self.legs
        )

    def trade(self, expiry, quantity, price, fees=None):
        mark = self.marks.setdefault(expiry, self.future(expiry, self.session))
        fees = abs(quantity) * (0.00003 * 50 * mark + 2) if fees is None else fees
        self.cash += 50 * quantity * (mark - price) - fees
        self.held[expiry] = self.held.get(expiry, 0) + quantity

    def close(self, session):
        self.cash *= math.exp(self.rate * (session - self.session) / 252)
        self.cash, self.premiums, self.session = self.cash + self.premiums, 0.0, session
        for expiry, held in self.held.items():
            self.cash += 50 * held * (self.future(expiry, session) - self.marks[expiry])
        self.held = {expiry: held for expiry, held in self.held.items() if expiry > session}
        self.marks = {expiry: self.future(expiry, session) for expiry in self.held}
        for kind, strike, expiry, size, _ in self.legs:
            if expiry <= session:
                self.cash += size * max(
                    (self.spots[expiry] - strike) * (1 if kind == "call" else -1), 0
                )
        self.legs = [leg for leg in self.legs if leg[2] > session]


@pytest.mark.parametrize("seed", range(24))
def test_the_accounts_match_an_independent_ledger(open_desk, seed):
    draw = random.Random(seed)
    ledger = Ledger(draw.choice([-0.01, 0.04, 0.12]), draw.choice([0, 0.03]))
    front, *futures = draw.randint(2, 5), draw.randint(9, 12), LAST
    ledger.legs = [("call", 5000, draw.choice([front, 7]), -5000, 1), ("put", 4900, LAST, -3000, 1)]
    keys = {"market.rate": ledger.rate, "market.dividend": ledger.dividend, "limits": {}}
    keys["book"] = [
        {
            "type": kind,
            "strike": strike,
            "expiry": DAYS[day],
            "quantity": size / 100,
            "multiplier": 100,
        }
        for kind, strike, day, size, _ in ledger.legs
    ]
    desk, spot = open_desk(keys | {"hedges.0.expiry": DAYS[front]}), 5000.0
    for session in range(LAST + 4):
        ledger.spots[session], spot = spot, spot * math.exp(draw.gauss(0, 0.012))
    ledger.cash, unreported, expiring = -ledger.options(0.18), [], []
    volatility = 0.18

    def report(fills):
        for fill in fills:
            assert not desk.fill(**fill)["repeat"]
            assert draw.random() < 0.7 or desk.fill(**fill)["repeat"]

    def deal(quantity):
        """Trade just after the close. The desk is told now, later or never."""
        price, fees = ledger.future(front, ledger.session), None
        if quantity and draw.random() < 0.8:
            price, fees = price + draw.uniform(-2, 2), draw.choice([None, 35.0])
            time = dt.datetime.fromisoformat(DAYS[ledger.session]) + dt.timedelta(hours=16.1)
            fill = {"quantity": quantity, "price": price, "fees": fees, "time": time}
            return price, fees, [fill | {"id": draw.getrandbits(40)}]
        return price, fees, []

    while True:
        now = ledger.session
        position = sum(ledger.held.values())
        settlements = {DAYS[day]: ledger.spots[day] for day in expiring if day <= now}
        decision = desk.decide(
            DAYS[now], ledger.spots[now], volatility, position, settlements=settlements
        )
        total = ledger.cash + ledger.options(volatility)
        if not unreported:
            assert decision.pnl["total"] == pytest.approx(total, abs=1e-3)
        draw.shuffle(unreported)
        due = len(unreported) if now >= LAST else draw.randint(0, len(unreported))
        report(unreported[:due])
        del unreported[:due]
        if not unreported:
            assert desk.status()["pnl"] == pytest.approx(total, abs=1e-3)
        if now >= LAST:
            break

        later = now + draw.randint(1, 3)
        lapses = now < front <= later and draw.random() < 0.6
        if front == now:  # The decision has settled it.
            desk.roll(DAYS[front := futures.pop(0)])
            trade = draw.randint(-40, 40)
        else:
            trade = decision.trade
        price, fees, fills = deal(trade)
        ledger.trade(front, trade, price, fees)
        if draw.random() < 0.5:
            report(fills)
        else:
            unreported += fills
        expiring = [front, *(leg[2] for leg in ledger.legs)]
        if futures and front <= later and not (lapses and front == later and draw.random() < 0.5):
            held, new = ledger.held[front], futures.pop(0)
            rolled = draw.choice([0, 0, int(held / 2)]) if lapses else held
            rolled = held if rolled and rolled == position else rolled
            stated = draw.random() < 0.5 or rolled not in (0, held)
            desk.roll(DAYS[new], position=rolled if stated else None)
            ledger.trade(front, -rolled, ledger.future(front, now))
            ledger.trade(front := new, rolled, ledger.future(new, now))
        if draw.random() < 0.3:
            terms = draw.choice(["call", "put"]), round(ledger.spots[now]) + now / 64, LAST
            skew, quantity = draw.uniform(0.7, 1.8), draw.choice([-20, 15])
            price = ledger.option(*terms, skew * volatility)
            leg = {"type": terms[0], "strike": terms[1], "expiry": DAYS[LAST], "price": price}
            for repeat in (False, True):
                assert desk.add([leg | {"quantity": quantity}], id=f"a{now}")["repeat"] == repeat
            ledger.legs.append((*terms, 100 * quantity, skew))
            ledger.premiums -= 100 * quantity * price
        ledger.close(later)
        volatility *= math.exp(draw.gauss(0, 0.05))
    assert desk.replay().ok
