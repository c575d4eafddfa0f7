//! Finds the first beat that a chain of calendars allows, without trying every beat.
//!
//! A calendar says how long an exclusion lasts, so the search leaps over it. That is not enough
//! where beats and exclusions interleave finely, such as even seconds against even seconds. So a
//! search that drags on goes by *spells*: stretches in which no zone involved changes its date or
//! offset. Spells that look alike end alike, so each look is tried only once.

use std::iter;

use foldhash::HashSet;

use super::calendars::Chain;
use super::units::{DAY, END_OF_DAYS, Micros, SECOND};
use super::{Calendar, Zone};

/// Most searches end within a few leaps, and should not pay for more.
const QUICK_LEAPS: u32 = 16;
/// Dates and weekdays line up in every possible way within 40 years.
const MOST_DAYS: usize = 41 * 366;
/// A dozen different days of alternating seconds. Only a contrived chain gets this far.
const MOST_LEAPS: u32 = 1 << 20;

/// The first beat after `after` that no calendar excludes.
///
/// `days_are_alike` says that the first beat of a day decides which others that day has.
pub(super) fn first_allowed(
    after: Micros,
    beat_after: impl Fn(Micros) -> Option<Micros>,
    days_are_alike: bool,
    zone: &Zone,
    chain: Chain<'_>,
) -> Option<Micros> {
    let excluded_until =
        |beat: Micros| Some(chain.excluded_until(beat.div_euclid(SECOND))? * SECOND);
    let mut beat = beat_after(after)?;
    for _ in 0..QUICK_LEAPS {
        let Some(until) = excluded_until(beat) else { return Some(beat) };
        beat = beat_after(until - 1)?;
    }

    let zones = || iter::once(zone).chain(chain.calendars().map(|calendar| &calendar.zone));
    let spells_a_day = zones().map(Zone::name).collect::<HashSet<_>>().len();
    let mut barren = HashSet::default();
    let mut look = Vec::new();
    let mut leaps = 0;
    // Years that are named do not come round again, so the count starts after the last of them.
    let named_days = if chain.calendars().any(Calendar::names_years) { END_OF_DAYS } else { 0 };
    for _ in 0..(named_days as usize + MOST_DAYS) * spells_a_day {
        let second = beat.div_euclid(SECOND);
        let spell_ends = zones().map(|zone| zone.spell_end(second)).min()? * SECOND;
        look.clear();
        look.push(spell_ends - beat);
        look.extend(zones().map(|zone| zone.wall(second).rem_euclid(DAY)));
        look.extend(
            chain.calendars().map(|calendar| i64::from(calendar.applies_on_day_of(second))),
        );
        if barren.contains(&look) {
            beat = beat_after(spell_ends - 1)?;
            continue;
        }
        while beat < spell_ends {
            let Some(until) = excluded_until(beat) else { return Some(beat) };
            beat = beat_after(until - 1)?;
            leaps += 1;
        }
        if leaps > MOST_LEAPS {
            break;
        }
        if days_are_alike {
            barren.insert(look.clone());
        }
    }
    None
}
