"""The eight queries of the IRIS-HEP benchmark for analysis description languages (ADL).

    python examples/adl.py http://127.0.0.1:7070 events.parquet

The file has the columns of NanoAOD: MET_pt and MET_phi, and lists such as Jet_pt, Muon_charge and
Electron_eta. The script prints each histogram's name and its 100 counts. Each query is one program,
so it takes one request, and one more to download each of its histograms.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import arrayd
from arrayd import Ragged, RemoteArray

BINS = 100
TOP_MASS, Z_MASS = 172.5, 91.2
MOMENTUM = ["pt", "eta", "phi", "mass"]
PARTICLES = {
    "Jet": [*MOMENTUM, "btag"],
    "Muon": [*MOMENTUM, "charge"],
    "Electron": [*MOMENTUM, "charge"],
}

Histograms = dict[str, Any]


@dataclass
class Events:
    met: RemoteArray
    met_phi: RemoteArray
    jets: Ragged
    muons: Ragged
    electrons: Ragged


def load(client: arrayd.Client, path: str) -> Events:
    columns = [f"{kind}_{field}" for kind, fields in PARTICLES.items() for field in fields]
    table = client.table(path, ["MET_pt", "MET_phi", *columns])
    particles = [
        Ragged.zip({field: table[f"{kind}_{field}"] for field in fields})
        for kind, fields in PARTICLES.items()
    ]
    return Events(table["MET_pt"], table["MET_phi"], *particles)


def histogram(values: Any, where: Any = None, high: float = 200) -> Any:
    chosen = values if where is None else np.compress(where, values)
    return np.histogram(chosen, BINS, (0, high))[0]


def four_vectors(particles: Any) -> Any:
    """Adds Cartesian components. They are float64, as a mass is a difference of large squares."""
    pt, eta, phi, mass = (particles[key].values.astype(float) for key in MOMENTUM)
    pz = pt * np.sinh(eta)
    energy = np.sqrt(pt**2 + pz**2 + mass**2)
    added = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pz, "energy": energy}
    return particles.with_values({**particles.values, **added})


def total(members: Any, field: str) -> Any:
    return sum((member[field] for member in members[1:]), members[0][field])


def invariant_mass(members: Any) -> Any:
    px, py, pz, energy = (total(members, key) for key in ("px", "py", "pz", "energy"))
    return np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0))


def light_leptons(events: Events) -> Any:
    return events.electrons.with_fields(flavour=11).concatenate(
        events.muons.with_fields(flavour=13)
    )


def missing_energy(events: Events) -> Histograms:
    return {"q1_met": histogram(events.met)}


def all_jets(events: Events) -> Histograms:
    return {"q2_jet_pt": histogram(events.jets.pt.values)}


def central_jets(events: Events) -> Histograms:
    jets = events.jets
    return {"q3_jet_pt": histogram(jets.pt[np.abs(jets.eta) < 1].values)}


def two_hard_jets(events: Events) -> Histograms:
    return {"q4_met": histogram(events.met, (events.jets.pt > 40).sum() >= 2)}


def muon_pairs(events: Events) -> Histograms:
    """Events with two muons of opposite charge, and a mass of 60 to 120 GeV."""
    a, b = four_vectors(events.muons).combinations(2)
    mass = invariant_mass([a, b])
    is_z = (a.charge != b.charge) & (mass > 60) & (mass < 120)
    return {"q5_met": histogram(events.met, is_z.any())}


def top_candidates(events: Events) -> Histograms:
    """In each event, the three jets whose mass is closest to the top quark's."""
    trio = four_vectors(events.jets).combinations(3)
    best = abs(invariant_mass(trio) - TOP_MASS).argmin()
    pt = np.hypot(total(trio, "px"), total(trio, "py"))
    btag = np.maximum(np.maximum(trio[0].btag, trio[1].btag), trio[2].btag)
    return {
        "q6_trijet_pt": histogram(pt.take(best), best >= 0),
        "q6_btag": histogram(btag.take(best), best >= 0, high=1),
    }


def isolated_jets(events: Events) -> Histograms:
    """The sum of the pt of hard jets that have no lepton within 0.4."""
    jets, leptons = events.jets[events.jets.pt > 30], light_leptons(events)
    jet, lepton = jets.cartesian(leptons[leptons.pt > 10], nested=True)
    turn = (jet.phi - lepton.phi + np.pi) % (2 * np.pi) - np.pi
    has_neighbour = jets.with_values((np.hypot(jet.eta - lepton.eta, turn) < 0.4).any())
    return {"q7_pt_sum": histogram(jets.pt.filter(~has_neighbour).sum())}


def third_lepton(events: Events) -> Histograms:
    """The transverse mass of the MET and the hardest lepton outside the best Z candidate."""
    leptons = four_vectors(light_leptons(events))
    leptons = leptons.with_fields(place=leptons.local_index())
    a, b = leptons.combinations(2)
    can_be_z = (a.flavour == b.flavour) & (a.charge != b.charge)
    best = np.where(can_be_z, abs(invariant_mass([a, b]) - Z_MASS), np.inf).argmin()
    first, second = (leptons.broadcast(member.place.take(best)) for member in (a, b))
    others = leptons[(leptons.place != first) & (leptons.place != second)]
    third = others.take(others.pt.argmax())
    mass = np.sqrt(2 * third["pt"] * events.met * (1 - np.cos(third["phi"] - events.met_phi)))
    return {"q8_transverse_mass": histogram(mass, can_be_z.any() & (leptons.lengths >= 3))}


QUERIES = [
    *(missing_energy, all_jets, central_jets, two_hard_jets),
    *(muon_pairs, top_candidates, isolated_jets, third_lepton),
]


def answer(
    client: arrayd.Client, query: Callable[[Events], Histograms], events: Events
) -> Histograms:
    with client.program():
        histograms = query(events)
    return {name: np.asarray(counts) for name, counts in histograms.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="The eight queries of the ADL benchmark.")
    parser.add_argument("url", help="the server's HTTP address")
    parser.add_argument("events", help="a Parquet file with NanoAOD's columns")
    args = parser.parse_args()

    with arrayd.connect(args.url) as client:
        events = load(client, args.events)
        for query in QUERIES:
            for name, counts in answer(client, query, events).items():
                print(name, *counts)


if __name__ == "__main__":
    main()
