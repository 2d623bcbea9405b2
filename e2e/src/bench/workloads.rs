//! What is done to a contender, and which figures that gives.

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    contender::{Contender, DEFAULT_DRAIN, Entrant},
    copies,
    fleet::{Fleet, PARKED},
    report::{Sample, median},
    requests::Meter,
    usage::Memory,
};
use crate::wait;

pub const SMALL: usize = 1_000;
pub const LARGE: usize = 10_000;
const WAVE: usize = 100;
const NEIGHBOURS: usize = 5_000;
const RELEASES_IN_A_ROW: usize = 2_000;
const LONE_ABORTS: usize = 9;

/// How long after a wave's last edit its abort comes.
const INTO_THE_WAVE: Duration = Duration::from_secs(1);

/// A contender is quiet once it has made no request for this long, and used under a twentieth of a core.
const QUIET: Duration = Duration::from_secs(3);

const PATIENCE: Duration = Duration::from_mins(30);

/// Longer than a drain, so that what a restarted router still has to do falls within it.
const REST: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Workload {
    /// 1,000 Rollouts: a cold start, rest, aborts alone, and a wave of 100 releases with an abort in it.
    Fleet,
    /// The same with 10,000.
    Large,
    /// 1,000 Rollouts, and then 5,000 unrelated Deployments and as many Services.
    Neighbours,
    /// 1,000 Rollouts, and then 2,000 releases.
    Churn,
    /// The wall time of one release.
    Release,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self);
        f.write_str(value.as_ref().map_or("", |value| value.get_name()))
    }
}

impl Workload {
    pub fn is_repeated(self) -> bool {
        matches!(self, Self::Fleet | Self::Release)
    }

    pub fn run(self, entrant: &Entrant) -> Result<Sample> {
        let mut sample = Sample::default();
        let mut play = |drain, size, parked, script: fn(&mut Stage<'_>) -> Result<()>| {
            let contender = Contender::new(entrant, drain)?;
            let played = Stage::set(&contender, &mut sample, size, parked).and_then(|mut it| script(&mut it));
            played.map_err(|error| contender.cluster.plane.run.blame(error))
        };
        match self {
            Self::Fleet => play(DEFAULT_DRAIN, SMALL, LONE_ABORTS + 2, fleet)?,
            Self::Large => play(DEFAULT_DRAIN, LARGE, LONE_ABORTS + 2, fleet)?,
            Self::Neighbours => play(DEFAULT_DRAIN, SMALL, 0, neighbours)?,
            // Drains would only stretch it.
            Self::Churn => play(Duration::ZERO, SMALL, 0, churn)?,
            Self::Release => {
                play(DEFAULT_DRAIN, 1, 0, |stage| stage.time_a_release("drained"))?;
                play(Duration::ZERO, 1, 0, |stage| stage.time_a_release("undrained"))?;
            }
        }
        Ok(sample)
    }
}

fn fleet(stage: &mut Stage<'_>) -> Result<()> {
    stage.cold_start()?;
    stage.rest()?;
    stage.abort_alone()?;
    stage.wave()?;
    stage.contender.scrape()?;
    stage.note_memory("scraped")
}

fn neighbours(stage: &mut Stage<'_>) -> Result<()> {
    stage.rest()?;
    stage.fleet.add_neighbours(NEIGHBOURS)?;
    stage.note_memory_after_a_rest("after")
}

fn churn(stage: &mut Stage<'_>) -> Result<()> {
    stage.rest()?;
    for _ in 0..RELEASES_IN_A_ROW / WAVE {
        let wave = stage.fleet.release(WAVE)?;
        stage.fleet.wait_until_old_pods_are_gone(&wave)?;
    }
    stage.note_memory_after_a_rest("after")
}

struct Stage<'a> {
    contender: &'a Contender,
    fleet: Fleet,
    sample: &'a mut Sample,
}

impl<'a> Stage<'a> {
    /// The contender itself makes each original Rollout's first pods.
    fn set(contender: &'a Contender, sample: &'a mut Sample, size: usize, parked: usize) -> Result<Self> {
        let mut fleet = Fleet::create(&contender.cluster.plane.api, size.min(copies::ORIGINALS), parked)?;
        contender.start()?;
        fleet.settle()?;
        let mut stage = Self { contender, fleet, sample };
        stage.wait_until_quiet()?;
        if size > copies::ORIGINALS {
            stage.multiply(size)?;
        }
        Ok(stage)
    }

    /// The contender runs once on the copies before it is measured, as its notifier has yet to see their events.
    fn multiply(&mut self, size: usize) -> Result<()> {
        self.contender.stop()?;
        self.contender.copy_fleet(size)?;
        self.fleet.include_copies(size)?;
        wait::find("the control plane to have read the copies", PATIENCE, || {
            let cpu = self.contender.control_plane_cpu()?;
            thread::sleep(QUIET);
            Ok((self.contender.control_plane_cpu()? - cpu < QUIET / 4).then_some(()))
        })?;
        self.contender.start()?;
        self.wait_until_quiet()
    }

    fn cold_start(&mut self) -> Result<()> {
        self.contender.stop()?;
        let meter = self.meter()?;
        let took = self.fleet.abort(|| self.contender.start())?;
        self.sample.note("cold_start.abort_s", took.as_secs_f64());
        self.wait_until_quiet()?;
        self.sample.note("cold_start.cpu_s", self.contender.cpu()?.as_secs_f64());
        self.sample.requests.insert("cold_start".into(), meter.read(None)?);
        // The fleet is not at rest before that, and Sluice keeps those pods for two drains.
        self.fleet.wait_until_aborted_pods_are_gone()
    }

    fn rest(&mut self) -> Result<()> {
        self.note_memory_after_a_rest("settled")?;
        let (meter, cpu) = (self.meter()?, self.contender.cpu()?);
        thread::sleep(REST);
        let (requests, used) = (meter.read(None)?, self.contender.cpu()? - cpu);
        self.sample.note("settled.requests", requests.work().into());
        self.sample.note("settled.millicores", 1e3 * used.div_duration_f64(REST));
        self.sample.requests.insert("settled".into(), requests);
        Ok(())
    }

    fn abort_alone(&mut self) -> Result<()> {
        let mut times = Vec::new();
        for _ in 0..LONE_ABORTS {
            times.push(self.fleet.abort(|| Ok(()))?.as_secs_f64() * 1e3);
            // What follows the routing write must not weigh on the next abort.
            thread::sleep(Duration::from_millis(500));
        }
        self.sample.note("abort.alone_ms", median(times).unwrap_or(f64::NAN));
        self.fleet.wait_until_aborted_pods_are_gone()?;
        self.wait_until_quiet()
    }

    fn wave(&mut self) -> Result<()> {
        let (meter, before, start) = (self.meter()?, self.contender.cpu_by_process()?, Instant::now());
        let wave = self.fleet.release(WAVE)?;
        thread::sleep(INTO_THE_WAVE);
        self.sample.note("abort.in_wave_ms", self.fleet.abort(|| Ok(()))?.as_secs_f64() * 1e3);
        self.fleet.wait_until_old_pods_are_gone(&wave)?;
        self.sample.note("wave.wall_s", start.elapsed().as_secs_f64());
        // Sluice's last writes come a drain after the old pods have gone.
        thread::sleep(REST);
        self.wait_until_quiet()?;

        let per_release = |total: f64| total / WAVE as f64;
        let used = self.contender.cpu_by_process()?.into_iter().zip(before);
        let used = used.map(|((name, now), (_, then))| (name, per_release((now - then).as_secs_f64() * 1e3)));
        self.sample.note_parts("wave.cpu_ms", used);
        let requests = meter.read(Some(PARKED))?;
        let writes = f64::from(requests.writes());
        self.sample.note("wave.writes", per_release(writes));
        self.sample.note("wave.requests", per_release(requests.work().into()));
        self.sample.note("wave.conflicts_percent", 100.0 * f64::from(requests.conflicting_writes()) / writes);
        self.sample.requests.insert("wave".into(), requests);
        self.note_memory("wave")
    }

    fn time_a_release(&mut self, name: &str) -> Result<()> {
        // A router that has just started waits out one drain.
        thread::sleep(self.contender.cluster.options.sluice.drain);
        let start = Instant::now();
        let wave = self.fleet.release(1)?;
        self.fleet.wait_until_promoted(&wave)?;
        self.sample.note(&format!("{name}.promoted_s"), start.elapsed().as_secs_f64());
        self.fleet.wait_until_old_pods_are_gone(&wave)?;
        self.sample.note(&format!("{name}.finished_s"), start.elapsed().as_secs_f64());
        Ok(())
    }

    fn note_memory_after_a_rest(&mut self, moment: &str) -> Result<()> {
        thread::sleep(REST);
        self.wait_until_quiet()?;
        self.note_memory(moment)
    }

    /// The peak is the sum of each process's own since it started, whether or not they fell together.
    fn note_memory(&mut self, moment: &str) -> Result<()> {
        let memory = self.contender.memory()?;
        let parts = |figure: fn(&Memory) -> f64| memory.iter().map(move |(name, it)| (*name, figure(it)));
        self.sample.note_parts(&format!("{moment}.memory_mib"), parts(|it| it.now));
        self.sample.note_parts(&format!("{moment}.peak_mib"), parts(|it| it.peak));
        self.sample.note_parts(&format!("{moment}.anonymous_mib"), parts(|it| it.anonymous));
        Ok(())
    }

    fn wait_until_quiet(&self) -> Result<()> {
        wait::find("the controller to be quiet", PATIENCE, || {
            let (meter, cpu) = (self.meter()?, self.contender.cpu()?);
            thread::sleep(QUIET);
            Ok((self.contender.cpu()? - cpu < QUIET / 20 && meter.read(None)?.work() == 0).then_some(()))
        })
    }

    fn meter(&self) -> Result<Meter> {
        Meter::start(&self.contender.cluster.plane.run)
    }
}
