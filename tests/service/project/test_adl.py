"""examples/adl.py against Awkward, on generated events."""

import runpy

import numpy as np
import pytest

from harness import ROOT
from oracle import assert_same
from traffic import watch

ak = pytest.importorskip("awkward")
pytest.importorskip("pyarrow")

EVENTS = 3000


def generate(rng):
    def uniform(reach, count):
        return rng.uniform(-reach, reach, count)

    columns = {"MET_pt": rng.exponential(40, EVENTS), "MET_phi": uniform(np.pi, EVENTS)}
    for kind, mean_count, mass in [("Jet", 3.5, 8), ("Muon", 1.5, 0.106), ("Electron", 1, 0.0005)]:
        counts = rng.poisson(mean_count, EVENTS)
        n = counts.sum()
        fields = {
            "pt": 5 + rng.exponential(35, n),
            "eta": uniform(2.4, n),
            "phi": uniform(np.pi, n),
            "mass": np.full(n, mass * 1.0),
            **({"btag": rng.random(n)} if kind == "Jet" else {"charge": rng.choice([-1, 1], n)}),
        }
        columns |= {f"{kind}_{key}": ak.unflatten(x, counts) for key, x in fields.items()}
    return ak.Array(columns)


def particles(events, kind, **more):
    prefix = f"{kind}_"
    own = {key.removeprefix(prefix): events[key] for key in events.fields if key.startswith(prefix)}
    return ak.zip({**own, **more})


def pt_and_mass(*members):
    transverse = sum(p.pt * np.exp(1j * p.phi) for p in members)
    pz = sum(p.pt * np.sinh(p.eta) for p in members)
    energy = sum(np.hypot(p.pt * np.cosh(p.eta), p.mass) for p in members)
    return abs(transverse), np.sqrt(np.maximum(energy**2 - pz**2 - abs(transverse) ** 2, 0))


def third_lepton(events, leptons):
    pairs = ak.argcombinations(leptons, 2, fields=["i", "j"])
    a, b = leptons[pairs.i], leptons[pairs.j]
    pairs = pairs[(a.is_muon == b.is_muon) & (a.charge + b.charge == 0)]
    chosen = (ak.num(pairs) > 0) & (ak.num(leptons) >= 3)
    events, leptons, pairs = events[chosen], leptons[chosen], pairs[chosen]
    _, mass = pt_and_mass(leptons[pairs.i], leptons[pairs.j])
    best, place = pairs[ak.argsort(abs(mass - 91.2))][:, 0], ak.local_index(leptons)
    others = leptons[(place != best.i) & (place != best.j)]
    third = others[ak.argsort(others.pt)][:, -1]
    return 2 * np.sqrt(third.pt * events.MET_pt) * abs(np.sin((third.phi - events.MET_phi) / 2))


def with_awkward(events):
    met, jets, muons = events.MET_pt, particles(events, "Jet"), particles(events, "Muon", is_muon=1)
    leptons = ak.concatenate([particles(events, "Electron", is_muon=0), muons], axis=1)
    a, b = ak.unzip(ak.combinations(muons, 2))
    is_z = (a.charge + b.charge == 0) & (abs(pt_and_mass(a, b)[1] - 90) < 30)
    trio = ak.unzip(ak.combinations(jets, 3))
    pt, mass = pt_and_mass(*trio)
    best = ak.argsort(abs(mass - 172.5))[:, :1]
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons[leptons.pt > 10]], nested=True))
    distance = np.hypot(jet.eta - lepton.eta, np.arccos(np.cos(jet.phi - lepton.phi)))
    return {
        "q1_met": met,
        "q2_jet_pt": jets.pt,
        "q3_jet_pt": jets.pt[abs(jets.eta) < 1],
        "q4_met": met[ak.sum(jets.pt > 40, axis=1) >= 2],
        "q5_met": met[ak.any(is_z, axis=1)],
        "q6_trijet_pt": pt[best],
        "q6_btag": np.max([ak.to_numpy(ak.flatten(each.btag[best])) for each in trio], axis=0),
        "q7_pt_sum": ak.sum(jets.pt[(jets.pt > 30) & ak.all(distance >= 0.4, axis=2)], axis=1),
        "q8_transverse_mass": third_lepton(events, leptons),
    }


def test_the_eight_queries(server, remote, tmp_path, rng, monkeypatch, capsys):
    events, path = generate(rng), str(tmp_path / "events.parquet")
    ak.to_parquet(events, path)
    script = runpy.run_path(ROOT / "examples/adl.py")
    loaded, answers = script["load"](remote, path), {}

    for query in script["QUERIES"]:
        with watch(remote) as requests:
            answers |= script["answer"](remote, query, loaded)
        assert len(requests) <= 3, query

    expected = with_awkward(events)
    assert answers.keys() == expected.keys()
    for name, values in expected.items():
        flat = ak.to_numpy(ak.ravel(values))
        counts, _ = np.histogram(flat, 100, (0, 1 if name == "q6_btag" else 200))
        assert counts.sum() > EVENTS / 20, name
        assert_same(answers[name], counts, note=name)

    monkeypatch.setattr("sys.argv", ["adl.py", server.url, path])
    script["main"]()
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert printed == [[name, *map(str, counts)] for name, counts in answers.items()]
