//! The recorder's loop.

mod answers;

use std::collections::VecDeque;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail};
use fgraph_analysis::file::{Ending, Header, Status};
use fgraph_arch_x86_64::Cpu;
use fgraph_core::{Clock, Nanos};
use fgraph_graph::filter::Marks;
use foldhash::HashMap;

use crate::catalog::Catalog;
use crate::children::{self, Children};
use crate::clock::Epoch;
use crate::control::{Listener, Request};
use crate::flight::Flight;
use crate::lanes::Lanes;
use crate::runtime::Runtime;
use crate::segment::{self, Segment};
use crate::signals::Signals;
use crate::slowest::Slowest;
use crate::stream::Stream;
use crate::switches::Switches;
use crate::thinning::Thinning;
use crate::throttle::Throttle;
use crate::trace_file::TraceFile;
use crate::{Destination, Filters, Outcome, Retention, Settings, switchboard};

/// The recorder naps this long while records come, and twice as long each time that few do.
const SHORTEST_NAP: Duration = Duration::from_micros(250);
const LONGEST_NAP: Duration = Duration::from_millis(16);
/// The throttle must catch a function soon after it turns hot.
const LONGEST_THROTTLING_NAP: Duration = Duration::from_millis(1);
const FEW_CELLS: usize = 1024;
/// How often it looks for processes that have ended without being its children.
const ROLL_INTERVAL: Duration = Duration::from_millis(10);
/// It says what it is waiting for, this long after the program has ended.
const LINGERING: Duration = Duration::from_secs(2);
/// Less waiting for room than this, or than one part in a hundred of the run, goes unmentioned.
const NOTABLE_WAIT: Nanos = Nanos(50_000_000);

enum Keeper {
    Stream(Box<Stream>),
    Flight(Box<Flight>),
}

struct Recorder {
    shared: &'static fgraph_session::Header,
    epoch: Epoch,
    lanes: Lanes,
    keeper: Keeper,
    throttle: Option<Throttle>,
    switches: Option<Switches>,
    /// Whether any site has been switched since it was made ready.
    has_switched: bool,
    /// By lane, what its thread has yet to read of a call tree.
    unread: HashMap<usize, VecDeque<u8>>,
    warnings: Vec<String>,
}

/// Runs the program, and returns once it and every process that it started have ended. `tell` gets
/// what the user should hear meanwhile.
pub fn record(
    mut settings: Settings,
    destination: Destination,
    tell: impl Fn(&str),
) -> anyhow::Result<Outcome> {
    let epoch = Epoch::now();
    let ring_bytes =
        if let Retention::Latest(bytes) = settings.retention { Some(bytes) } else { None };
    let segment = Segment::create(ring_bytes)?;
    let shared = segment.session.header();
    shared.overwrite.store(ring_bytes.is_some().into(), Relaxed);
    let signals = Signals::catch(&shared.doorbell);
    let listener = Listener::open()
        .inspect_err(|error| tell(&format!("`fgraph ctl` cannot reach this recording: {error}")))
        .ok();
    let runtime = Runtime::install()?;
    let command = children::command(&mut settings, &runtime, segment.id);
    let longest_nap = if settings.throttle { LONGEST_THROTTLING_NAP } else { LONGEST_NAP };
    let mut recorder = Recorder::new(settings, destination, &segment, epoch)?;
    let mut children = Children::start(command, &signals)?;

    let (mut nap, mut roll_taken, mut has_told) = (SHORTEST_NAP, Instant::now(), false);
    while !children.are_done {
        let bell = shared.doorbell.load(Acquire);
        let caught = signals.take();
        if children.attend(caught) || roll_taken.elapsed() >= ROLL_INTERVAL {
            recorder.admit();
            recorder.lanes.take_roll();
            roll_taken = Instant::now();
        }
        let cells = recorder.poll(false);
        if let Some(listener) = listener.as_ref().filter(|_| caught.has(libc::SIGIO)) {
            listener.serve(|request| recorder.obey(request));
        }
        if !has_told && children.end.is_some_and(|(_, time)| time.elapsed() >= LINGERING) {
            tell(
                "waiting for the processes that the program left running; Ctrl-C ends the recording",
            );
            has_told = true;
        }
        nap = if cells < FEW_CELLS { longest_nap.min(2 * nap) } else { SHORTEST_NAP };
        if !children.are_done {
            segment::wait(&shared.doorbell, bell, nap);
        }
    }
    let (status, _) = children.end.context("the program's exit status was lost")?;
    Ok(recorder.finish(status))
}

impl Recorder {
    fn new(
        settings: Settings,
        destination: Destination,
        segment: &Segment,
        epoch: Epoch,
    ) -> anyhow::Result<Self> {
        let Settings {
            command,
            launcher: _,
            filters,
            requests,
            threshold,
            description,
            retention,
            extras,
            throttle,
            start_off,
            off_cpu,
        } = settings;
        let command = command.iter().map(|word| word.as_bytes().into()).collect();
        let header = Header {
            command,
            date: Some(SystemTime::now()),
            start: epoch.ticks,
            filters: description,
            threshold,
        };
        let stream = |slowest| {
            let has_targets = filters.functions.marks_of_unknown().has(Marks::NOT_TARGET);
            let file = TraceFile::create(&destination, &header, epoch)?;
            anyhow::Ok(Keeper::Stream(Box::new(Stream::new(
                file,
                Thinning::new(threshold, epoch.rate(), has_targets),
                slowest,
            ))))
        };
        let keeper = match retention {
            Retention::Everything => stream(None)?,
            Retention::Slowest { of, count } => stream(Some(Slowest::new(of, count)))?,
            Retention::Latest(_) => {
                // Better to hear now than at the crash that the file cannot be written.
                destination.regular_path().map(|_| destination.create()).transpose()?;
                Keeper::Flight(Box::new(Flight {
                    destination,
                    header,
                    epoch,
                    throttled: Vec::new(),
                    pauses: Default::default(),
                    sampled: Default::default(),
                }))
            }
        };
        let shared = segment.session.header();
        let mut lanes = Lanes::new(
            segment.session,
            Catalog::new(shared, filters, extras, requests, !start_off),
        );
        let switches = off_cpu.then(|| Switches::watch(epoch));
        let switches = switches.and_then(|it| it.map_err(|why| lanes.catalog.notes.push(why)).ok());
        let throttle = throttle.then(|| Throttle::new(epoch.rate()));
        Ok(Self {
            shared,
            epoch,
            lanes,
            keeper,
            throttle,
            switches,
            has_switched: false,
            unread: HashMap::default(),
            warnings: Vec::new(),
        })
    }

    /// Takes in new threads, processes and libraries.
    fn admit(&mut self) {
        for id in self.lanes.attend() {
            // A child may have been forked before a switch, and met after it.
            if let Some(space) = self.lanes.spaces.get(&id).filter(|_| self.has_switched) {
                _ = switchboard::update(self.shared, &self.lanes, space, None);
            }
        }
    }

    /// Does one round of work. Returns how many cells the fullest lane had.
    fn poll(&mut self, is_last: bool) -> usize {
        self.admit();
        let (mut cells, questions) = (0, self.lanes.questions());
        let pauses = self.switches.as_mut().map(|it| it.drain(is_last)).unwrap_or_default();
        match &mut self.keeper {
            Keeper::Stream(stream) => {
                if !self.lanes.catalog.files.is_empty() {
                    stream.file.publish();
                }
                let had_failed = stream.file.has_failed();
                stream.file.pauses(&pauses);
                cells = stream.drain(&mut self.lanes, self.throttle.as_mut(), is_last);
                if !had_failed && stream.file.has_failed() {
                    // Nothing more can be kept, so the program may as well run free.
                    _ = self.obey(Request::Switch(false));
                }
            }
            Keeper::Flight(flight) => {
                flight.remember(pauses);
                flight.tidy(&mut self.lanes);
                self.throttle
                    .iter_mut()
                    .for_each(|throttle| flight.sample(&mut self.lanes, throttle));
            }
        }
        self.answer(questions);
        self.lanes.forget_ended();
        self.apply_throttle();
        cells
    }

    fn apply_throttle(&mut self) {
        let Some(throttle) = &mut self.throttle else { return };
        let catalog = &mut self.lanes.catalog;
        // Unhooking a function that a filter asks for by name would change what the filter keeps.
        let unnamed = catalog.filters().functions.marks_of_unknown().0 & !Marks::UNHOOKED.0;
        let mut sites = Vec::new();
        for function in throttle.qualified.drain(..) {
            let marks =
                catalog.filters().functions.marks(&catalog.functions[function.0 as usize].name);
            let is_ranked = match &mut self.keeper {
                Keeper::Stream(stream) => stream.ranks(function, catalog),
                Keeper::Flight(_) => false,
            };
            let unhooked = if marks.0 & unnamed == unnamed && !is_ranked {
                catalog.throttle(function)
            } else {
                Vec::new()
            };
            match &mut self.keeper {
                _ if unhooked.is_empty() => {}
                Keeper::Stream(stream) => stream.file.throttled(function, Cpu::now(), catalog),
                Keeper::Flight(flight) => flight.throttled.push((function, Cpu::now())),
            }
            sites.extend(unhooked);
        }
        if !sites.is_empty()
            && let Err(error) = self.update_sites(Some(&sites))
        {
            self.warn(format!("throttled functions still cost a little: {error:#}"));
        }
    }

    fn obey(&mut self, request: Request) -> anyhow::Result<String> {
        self.admit();
        match request {
            Request::Snapshot(path) => {
                let Keeper::Flight(flight) = &self.keeper else {
                    bail!(
                        "this recording writes its file as it goes; snapshots need `fgraph record --ring SIZE`"
                    );
                };
                return Ok(flight.save_aside(&mut self.lanes, path)?.display().to_string());
            }
            Request::Switch(on) => self.lanes.catalog.switch(on),
            Request::Filter { patterns, depth, allow_unmatched } => {
                if self.lanes.catalog.filters().functions.marks_of_unknown().has(Marks::NOT_TARGET)
                {
                    bail!(
                        "a recording made with -C keeps its filters; record without it, and give -C when reading"
                    );
                }
                let mut filters = Filters { depth, ..Filters::default() };
                patterns
                    .iter()
                    .try_for_each(|(role, pattern)| filters.functions.add(*role, pattern))?;
                self.lanes.catalog.refilter(filters, allow_unmatched)?;
            }
        }
        self.update_sites(None).map(|()| String::new())
    }

    /// Tries every process, and reports the last that failed.
    fn update_sites(&mut self, only: Option<&[usize]>) -> anyhow::Result<()> {
        self.has_switched = true;
        let update = |space| {
            let updated = switchboard::update(self.shared, &self.lanes, space, only);
            updated
                .with_context(|| {
                    format!("cannot patch process {}; is ptrace restricted?", space.pid)
                })
                .err()
        };
        self.lanes.spaces.values().filter_map(update).last().map_or(Ok(()), Err)
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn finish(mut self, status: Status) -> Outcome {
        self.admit();
        self.lanes.take_roll();
        self.poll(true);
        self.note_shortfalls();
        let Self { mut lanes, keeper, mut warnings, .. } = self;
        let had_sites = !lanes.catalog.files.is_empty();
        let ending = Ending { time: Cpu::now(), status: Some(status) };
        let written = match keeper {
            _ if !had_sites => Ok(()),
            Keeper::Stream(stream) => stream
                .finish(&mut lanes)
                .finish(ending, &lanes.catalog)
                .context("the trace ends early, because no more of it could be written"),
            Keeper::Flight(flight) => flight.save(&mut lanes, &flight.destination, ending),
        };
        let unmatched = lanes.catalog.filters().functions.unmatched();
        warnings.extend(
            unmatched
                .filter(|_| had_sites)
                .map(|pattern| format!("no function matched `{pattern}`")),
        );
        warnings.extend(lanes.catalog.extras.unmatched().filter(|_| had_sites));
        warnings.append(&mut lanes.catalog.notes);
        Outcome {
            status,
            has_started: lanes.has_met_runtime,
            had_sites,
            failure: written.err(),
            warnings,
        }
    }

    /// Leaves a note in the trace for each way in which it falls short.
    fn note_shortfalls(&mut self) {
        let (laneless, unpatched) =
            (self.shared.laneless_calls.load(Relaxed), self.shared.unpatched_sites.load(Relaxed));
        let waited = self.epoch.rate().nanos(self.lanes.waited());
        let is_notable = waited >= NOTABLE_WAIT
            && Duration::from_nanos(waited.0) >= self.epoch.instant.elapsed() / 100;
        let notes = [
            (laneless != 0).then(|| format!("{laneless} calls are missing, of threads beyond the number that can be traced at once")),
            (unpatched != 0).then(|| format!("{unpatched} trace sites could not be patched, so their calls may be missing")),
            self.switches.as_ref().is_some_and(|it| it.has_overflowed).then(|| "context switches came too fast to keep, so some time off the CPU is missing".into()),
            is_notable.then(|| format!("threads waited {} ms in all for the recorder, and durations include that", waited.0 / 1_000_000)),
        ];
        self.lanes.catalog.notes.extend(notes.into_iter().flatten());
    }
}
