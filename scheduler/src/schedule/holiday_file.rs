//! Holidays from an iCalendar (`.ics`) file.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::rrule::{Frequency, Pattern, Rule, Stamp};
use super::text::quoted;
use super::units::{DAY, Day, END_OF_DAYS, date_of};
use super::{Calendar, ScheduleError, parse_duration};

/// In bytes.
const LARGEST: usize = 8 << 20;
const MOST_RULES: usize = 1000;
const MOST_FILTER_TEXTS: usize = 100;
/// Over all events, including days that several of them cover.
const MOST_DAYS: usize = 1_000_000;
/// The properties that a filter looks at.
const TEXTS: [&str; 4] = ["SUMMARY", "DESCRIPTION", "CATEGORIES", "LOCATION"];

/// Which events of a holiday file count, by the text of their summary, description, categories and
/// location. Case does not matter. By default all do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventFilter {
    /// Both are in lower case.
    matching: Vec<String>,
    except: Vec<String>,
}

impl EventFilter {
    /// Takes the events that contain one of `matching`, unless that is empty, and none of `except`.
    pub fn new<Text: AsRef<str>>(
        matching: impl IntoIterator<Item = Text>,
        except: impl IntoIterator<Item = Text>,
    ) -> Self {
        let lower = |text: Text| text.as_ref().to_lowercase();
        Self {
            matching: matching.into_iter().map(lower).collect(),
            except: except.into_iter().map(lower).collect(),
        }
    }

    fn admits(&self, text: &str) -> bool {
        let has = |part: &String| text.contains(part);
        (self.matching.is_empty() || self.matching.iter().any(has)) && !self.except.iter().any(has)
    }
}

impl Calendar {
    /// Excludes the dates of the all-day events in an iCalendar file, from 1970 to 2199.
    ///
    /// The calendar is marked as a [feed](Self::feed), which is watched for running out of dates.
    /// It fails if the file is not whole, or if no event passes the filter.
    ///
    /// ```
    /// use campanile::schedule::{Calendar, EventFilter};
    ///
    /// let file = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Christmas\n\
    ///     DTSTART;VALUE=DATE:20271225\nDTEND;VALUE=DATE:20271227\nEND:VEVENT\nEND:VCALENDAR\n";
    /// let calendar = Calendar::from_ics(file, &EventFilter::new(["christmas"], []))?;
    /// assert_eq!(calendar.describe(), "excludes 2027-12-25 and 2027-12-26 from a feed (UTC)");
    /// # Ok::<(), campanile::schedule::ScheduleError>(())
    /// ```
    pub fn from_ics(file: impl AsRef<[u8]>, filter: &EventFilter) -> Result<Self, ScheduleError> {
        let days = holidays(file.as_ref(), filter)
            .map_err(|why| ScheduleError::new(format!("bad holiday file: {why}")))?;
        Ok(Self { feed: true, ..Self::holiday(days.into_iter().map(date_of)) })
    }
}

fn holidays(file: &[u8], filter: &EventFilter) -> Result<BTreeSet<Day>, String> {
    if file.len() > LARGEST {
        return Err(format!("it is larger than the limit of {} MiB", LARGEST >> 20));
    }
    if filter.matching.len() + filter.except.len() > MOST_FILTER_TEXTS {
        return Err(format!("its filter has more than the limit of {MOST_FILTER_TEXTS} texts"));
    }
    let text = String::from_utf8(unfold(file)).map_err(|_| "it is not UTF-8")?;
    let events = latest_revisions(events(&text)?);
    if events.iter().flat_map(|event| event.values("RRULE")).count() > MOST_RULES {
        return Err(format!("it has more than the limit of {MOST_RULES} rules"));
    }

    // An event with a RECURRENCE-ID takes the place of one occurrence of the event with its UID.
    let (mut replaced, mut originals) = (HashMap::<_, BTreeSet<Day>>::new(), HashMap::new());
    for event in &events {
        let Some(uid) = event.value("UID") else { continue };
        match event.replaces().map_err(|why| event.fault(&why))? {
            Some(day) => _ = replaced.entry(uid).or_default().insert(day),
            None => _ = originals.insert(uid, filter.admits(&event.text())),
        }
    }
    let (mut days, mut budget, mut all_day) = (BTreeSet::new(), MOST_DAYS, 0);
    for event in events.iter().filter(|event| !event.is("STATUS", "CANCELLED")) {
        let Some((start, length)) = event.days().map_err(|why| event.fault(&why))? else {
            continue;
        };
        all_day += 1;
        let (uid, text) = (event.value("UID").unwrap_or_default(), event.text());
        let inherited = originals.get(uid).filter(|_| text.is_empty());
        if !inherited.copied().unwrap_or_else(|| filter.admits(&text)) {
            continue;
        }
        let mut starts = event.starts(start, &mut budget).map_err(|why| event.fault(&why))?;
        if let Some(replaced) = replaced.get(uid).filter(|_| event.value("RECURRENCE-ID").is_none())
        {
            starts.retain(|day| !replaced.contains(day));
        }
        for day in starts.into_iter().flat_map(|day| day.max(0)..END_OF_DAYS.min(day + length)) {
            spend(&mut budget)?;
            days.insert(day);
        }
    }
    match all_day {
        _ if !days.is_empty() => Ok(days),
        0 => Err("it has no all-day event".into()),
        _ if *filter == EventFilter::default() => Err("it has no date from 1970 to 2199".into()),
        _ => Err(format!("none of its {all_day} all-day events passes the filter")),
    }
}

fn spend(budget: &mut usize) -> Result<(), String> {
    let left = budget.checked_sub(1);
    *budget = left.ok_or_else(|| format!("its events cover more than {MOST_DAYS} days"))?;
    Ok(())
}

/// The date that a stamp of an all-day event means. One in UTC is a local midnight, in a zone that
/// the file need not name: Outlook writes 25 December in Berlin as `20271224T230000Z`.
fn local_day(stamp: &Stamp) -> Day {
    /// New Zealand's in summer. From Hawaii to there, no two zones have midnight at once.
    const LARGEST_OFFSET: i64 = 13 * 3600;
    match *stamp {
        // Offsets are whole quarters of an hour, so `225959Z` is a day's end and no midnight.
        Stamp::Zoned(utc, _) if utc % 900 == 0 => (utc + LARGEST_OFFSET).div_euclid(DAY),
        _ => stamp.written().div_euclid(DAY),
    }
}

/// Joins folded lines. That comes before decoding, as the RFC lets a fold split a character.
fn unfold(file: &[u8]) -> Vec<u8> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii();
    let mut joined = Vec::with_capacity(file.len());
    for line in file.split(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r").unwrap_or(line) {
            [b' ' | b'\t', rest @ ..] => joined.extend(rest),
            line => joined.extend(b"\n".iter().chain(line)),
        }
    }
    joined
}

/// The properties of a `VEVENT`, without those of the alarms in it.
#[derive(Default)]
struct Event<'a>(Vec<Property<'a>>);

struct Property<'a> {
    name: Cow<'a, str>,
    parameters: Cow<'a, str>,
    value: Cow<'a, str>,
}

fn events(text: &str) -> Result<Vec<Event<'_>>, String> {
    let (mut events, mut open) = (Vec::<Event>::new(), Vec::<String>::new());
    for line in vparser::Parser::new(text).filter(|line| !line.raw().trim().is_empty()) {
        let (name, value) = (line.name(), line.value());
        let named =
            |what: &str| name.eq_ignore_ascii_case(what).then(|| value.trim().to_uppercase());
        match (named("BEGIN"), named("END"), open.last().map(String::as_str)) {
            (begun, _, None) if begun.as_deref() != Some("VCALENDAR") => {
                return Err("it has text outside BEGIN:VCALENDAR and END:VCALENDAR".into());
            }
            (Some(component), ..) => {
                events.extend((component == "VEVENT").then(Event::default));
                open.push(component);
            }
            (_, Some(ended), Some(last)) if ended == last => _ = open.pop(),
            (_, Some(ended), _) => {
                return Err(format!("the end of {} is out of place", quoted(&ended)));
            }
            (.., Some("VEVENT")) => {
                if let Some(event) = events.last_mut() {
                    event.0.push(Property { name, parameters: line.params(), value });
                }
            }
            _ => {}
        }
    }
    match open.last() {
        Some(component) => Err(format!("it is cut short, within {}", quoted(component))),
        None => Ok(events),
    }
}

/// A file may hold earlier revisions of an event too, which have a lower `SEQUENCE`.
fn latest_revisions(mut events: Vec<Event<'_>>) -> Vec<Event<'_>> {
    let sequence = |event: &Event| event.value("SEQUENCE").and_then(|it| it.parse::<u64>().ok());
    let identity = |event: &Event| {
        Some((event.value("UID")?.to_owned(), event.value("RECURRENCE-ID").map(str::to_owned)))
    };
    let mut latest = HashMap::<_, u64>::new();
    for event in &events {
        if let Some((identity, sequence)) = identity(event).zip(sequence(event)) {
            let highest = latest.entry(identity).or_default();
            *highest = sequence.max(*highest);
        }
    }
    events.retain(|event| {
        let highest = identity(event).and_then(|identity| latest.get(&identity));
        highest.is_none_or(|&highest| sequence(event).unwrap_or(0) == highest)
    });
    events
}

impl Event<'_> {
    fn properties(&self, name: &str) -> impl Iterator<Item = &Property<'_>> {
        self.0.iter().filter(move |property| property.name.eq_ignore_ascii_case(name))
    }

    /// Some feeds write properties that they have no value for, such as an empty `RRULE:`.
    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.properties(name).map(|property| property.value.trim()).filter(|it| !it.is_empty())
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.value(name).is_some_and(|given| given.eq_ignore_ascii_case(value))
    }

    fn fault(&self, why: &str) -> String {
        let name = self.value("SUMMARY").or(self.value("UID")).unwrap_or_default();
        format!("event {}: {why}", quoted(name))
    }

    /// What a filter looks at, without the escapes and in lower case.
    fn text(&self) -> String {
        let mut text = String::new();
        for value in TEXTS.into_iter().flat_map(|name| self.values(name)) {
            let mut characters = value.chars();
            while let Some(character) = characters.next() {
                match (character == '\\').then(|| characters.next()).flatten() {
                    Some('n' | 'N') => text.push('\n'),
                    escaped => text.push(escaped.unwrap_or(character)),
                }
            }
            text.push('\n');
        }
        text.to_lowercase()
    }

    fn dates(&self, name: &str) -> Result<Vec<Day>, String> {
        let items = self.values(name).flat_map(|value| value.split(','));
        let starts = items.map(|item| item.split_once('/').map_or(item, |(start, _)| start).trim());
        starts.map(|text| Ok(local_day(&Stamp::parse(text, None)?))).collect()
    }

    fn replaces(&self) -> Result<Option<Day>, String> {
        if self
            .properties("RECURRENCE-ID")
            .any(|it| it.parameters.to_uppercase().contains("RANGE="))
        {
            return Err("a RECURRENCE-ID with a RANGE cannot be read".into());
        }
        Ok(self.dates("RECURRENCE-ID")?.first().copied())
    }

    /// Its first day and how many it has, unless it has a time of day.
    fn days(&self) -> Result<Option<(Day, i64)>, String> {
        let marked_all_day = self.is("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE");
        let stamp = |text| {
            let stamp = Stamp::parse(text, None)?;
            let is_utc = matches!(stamp, Stamp::Zoned(..));
            Ok::<_, String>(if marked_all_day && is_utc {
                Stamp::Date(local_day(&stamp))
            } else {
                stamp
            })
        };
        let start = stamp(self.value("DTSTART").ok_or("it has no DTSTART")?)?;
        let seconds = match (self.value("DTEND"), self.value("DURATION")) {
            (Some(end), _) => stamp(end)?.written() - start.written(),
            (_, Some(length)) => {
                let length = parse_duration(length).map_err(|error| error.to_string())?;
                length.as_secs().min(u32::MAX.into()) as i64
            }
            _ => 0,
        };
        // Outlook writes a whole day from midnight to midnight.
        let by_midnights = start.written() % DAY == 0 && seconds >= DAY - 60;
        if !matches!(start, Stamp::Date(_)) && !by_midnights {
            return Ok(None);
        } else if seconds < 0 {
            return Err("it ends before it starts".into());
        }
        // The end is not included, but some feeds give the start as the end.
        Ok(Some((start.written().div_euclid(DAY), ((seconds + 60) / DAY).max(1))))
    }

    /// The first day of each of its occurrences.
    fn starts(&self, start: Day, budget: &mut usize) -> Result<BTreeSet<Day>, String> {
        let mut starts = BTreeSet::from([start]);
        // Some programs copy the rule of a series into an event that replaces one of its days.
        if self.value("RECURRENCE-ID").is_some() {
            return Ok(starts);
        }
        starts.extend(self.dates("RDATE")?);
        for text in self.values("RRULE") {
            let rule = Rule::parse(text).map_err(|mistake| mistake.why)?;
            if rule.frequency < Frequency::Daily {
                return Err("an all-day event cannot repeat within a day".into());
            }
            let pattern = Pattern::new(&rule, start * DAY);
            let last = rule.until.as_ref().map_or(END_OF_DAYS, local_day);
            let day_from = |day: Day| Some(pattern.next_wall(day * DAY)?.div_euclid(DAY));
            let days = std::iter::successors(day_from(start), |day| day_from(day + 1));
            let count = rule.count.map_or(usize::MAX, |count| count as usize);
            for day in days.take_while(|&day| day <= last).take(count) {
                spend(budget)?;
                starts.insert(day);
            }
        }
        for day in self.dates("EXDATE")? {
            starts.remove(&day);
        }
        Ok(starts)
    }
}
