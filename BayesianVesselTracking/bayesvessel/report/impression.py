"""The findings of a scan in plain sentences. What was not assessable is said as clearly as what was found."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.artery import NAMES, Artery
from ..model.caution import CautionKind
from ..model.course import INTERNAL, PARTS_OF, Part
from ..model.stenosis import MILD_FROM_PERCENT, Finding, category_of
from ..model.workup import Plaque, Site, Workup

_UNSEEN = {CautionKind.ORIGIN_NOT_SEEN: "origin not seen", CautionKind.END_NOT_SEEN: "not followed to its end"}


def impression(workup: Workup) -> list[str]:
    """Sentences for a report, the worst finding first."""
    return [*findings(workup), *limits(workup)]


def findings(workup: Workup) -> list[str]:
    arteries, lesions = workup.arteries, [site for site in workup.sites if site.is_lesion]
    said = [_sentence(site, arteries[site.artery]) for site in lesions]
    diseased = {site.artery for site in lesions}
    rest = [one for one in arteries.values() if one.name not in diseased and one.stenosis.percent is not None]
    for artery in [one for one in rest if one.name.endswith(INTERNAL)]:
        rest.remove(artery)
        grade, site = artery.stenosis, workup.sites_of(artery.name)[0]
        seen = " in the part seen" * bool(shortfall(artery))
        words = f"no stenosis of {MILD_FROM_PERCENT:.0f}% or more{seen} ({figures(site)})"
        calcium = sum(plaque.calcium_volume or 0 for plaque in workup.plaques[artery.name])
        plaque = f" Calcified plaque, {calcium:.0f} mm³." * bool(calcium)
        said.append(f"{titled(artery.name)}: {words}{', edited' * grade.is_edited}.{plaque}")
    for seen, group in (("", [a for a in rest if not shortfall(a)]), (" seen", [a for a in rest if shortfall(a)])):
        if group:
            names = listed(one.name for one in group)
            said.append(
                f"No stenosis of {MILD_FROM_PERCENT:.0f}% or more in the {'parts seen of the ' * bool(seen)}{names}."
            )
    return said


def limits(workup: Workup) -> list[str]:
    arteries = workup.arteries.values()
    ungraded = [one.name for one in arteries if one.stenosis.percent is None and not _is_closed(one)]
    graded = [one for one in arteries if one.name not in ungraded]

    def with_caution(kind: CautionKind) -> str:
        return listed(one.name for one in graded if any(caution.kind is kind for caution in one.cautions))

    groups = (
        (
            "Bulb not wholly assessable, so a stenosis there may be missed or misgraded",
            listed(one.name for one in graded if _bulb_is_obscured(one)),
        ),
        ("Not found, so not assessed (outside the scan, absent, occluded or missed)", listed(missing(workup))),
        ("Found but not assessable", listed(ungraded)),
        *((titled(words), with_caution(kind)) for kind, words in _UNSEEN.items()),
        ("Partly obscured", listed(one.name for one in graded if one.stenosis.not_assessable)),
        ("Side not known", listed(name for name in workup.arteries if name in PARTS_OF and name not in NAMES)),
        ("Name uncertain", with_caution(CautionKind.UNSURE_NAME)),
        ("Rejected by the user, so not assessed", listed(workup.arteries.rejected)),
    )
    return [f"{heading}: {names}." for heading, names in groups if names]


def missing(workup: Workup) -> list[str]:
    """An artery that was found without a side may be either, so neither is called missing."""
    known = {*workup.arteries, *workup.arteries.rejected}
    return [name for name, (_, kind) in NAMES.items() if name not in known and kind not in known]


def shortfall(artery: Artery) -> str:
    """What of it was not looked at; empty if all was."""
    grade = artery.stenosis
    blind = sum(stop - start for start, stop in grade.not_assessable)
    reasons = [_UNSEEN[caution.kind] for caution in grade.cautions if caution.kind in _UNSEEN]
    if not reasons and any(caution.kind is CautionKind.UNCERTAIN_END for caution in artery.cautions):
        reasons.append("may go on unseen")
    return ", ".join(reasons + [f"{blind:.0f} mm obscured"] * bool(blind))


def verdict(site: Site) -> str:
    if site.percent is None:
        return site.finding.value if site.is_closed else "not assessable"
    return (
        f"{category_of(site.percent)} stenosis{' or worse' * site.may_be_tighter}" if site.is_lesion else "no stenosis"
    )


def place_of(site: Site) -> str:
    """Without saying again which artery it is."""
    return site.place.removeprefix(f"in the {NAMES.get(site.artery, ('', site.artery))[1]}").lstrip(", ")


def figures(site: Site) -> str:
    """The percent, with the least diameter beside it."""
    parts = [] if site.percent is None else [f"{site.percent:.0f}% {site.method}"]
    if site.narrowest is not None and site.finding is not Finding.OCCLUSION:
        parts.append(f"least diameter {site.narrowest.least_diameter:.1f} mm")
    return ", ".join(parts)


def plaque_in_words(plaque: Plaque) -> str:
    parts = [f"Plaque {plaque.length:.0f} mm long"]
    if plaque.thickness is not None:
        parts.append(f"up to {plaque.thickness:.1f} mm thick")
    if plaque.calcium_volume:
        parts.append(f"with {plaque.calcium_volume:.0f} mm³ of calcium")
    if plaque.ulcer_depth is not None:
        parts.append(f"with a possible ulcer {plaque.ulcer_depth:.1f} mm deep")
    return ", ".join(parts) + "."


def titled(name: str) -> str:
    return name[:1].upper() + name[1:]


def listed(names: Iterable[str]) -> str:
    """Such as "basilar and vertebrals"."""
    given, words = list(names), dict[str, None]()
    for name in given:
        kind = NAMES.get(name, ("", ""))[1]
        words[f"{kind}s" if {f"left {kind}", f"right {kind}"} <= set(given) else name] = None
    *first, last = [*words] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _bulb_is_obscured(artery: Artery) -> bool:
    lumen = artery.stenosis.lumen
    bulb = lumen.positions[lumen.course.holds(Part.BULB)] if lumen.course else ()
    return any(start <= position <= stop for start, stop in artery.stenosis.not_assessable for position in bulb)


def _is_closed(artery: Artery) -> bool:
    return artery.stenosis.finding in (Finding.OCCLUSION, Finding.NEAR_OCCLUSION)


def _sentence(site: Site, artery: Artery) -> str:
    measured = ", ".join(filter(None, (figures(site), "edited" * artery.stenosis.is_edited)))
    text = " ".join(
        filter(None, (f"{titled(artery.name)}: {verdict(site)}", place_of(site), measured and f"({measured})"))
    )
    return f"{text}. {plaque_in_words(site.plaque)}" if site.plaque else f"{text}."
