//! How stale a fact may be when we act on it.

use jiff::{SignedDuration, Timestamp};

/// The timing allowances for a history.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The default drain time. A Rollout's `sluice.dev/drain` overrides it.
    pub drain: SignedDuration,
    /// How long a change may take to affect our writes when there is no fault.
    pub lag: SignedDuration,
    /// How far the services' clocks may be from the history's. Deadlines are whole seconds.
    pub slack: SignedDuration,
}

/// A part of Sluice that can fail while the others work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Orchestrator,
    Router,
    Replicas,
    Analysis,
    Bus,
}

/// What a "no later than" clause guarantees. Its clock stops only for a fault in a part that it needs.
#[derive(Clone, Copy)]
pub enum Guarantee {
    Status,
    /// An abort to a stable that keeps its size.
    Abort,
    /// An abort to a stable that has to grow.
    DynamicAbort,
    AbortedRoutes,
    Traffic,
    Deadlines,
    Everything,
}

impl Guarantee {
    const ALL: [Self; 7] = [
        Self::Status,
        Self::Abort,
        Self::DynamicAbort,
        Self::AbortedRoutes,
        Self::Traffic,
        Self::Deadlines,
        Self::Everything,
    ];

    fn needs(self, part: Part) -> bool {
        match self {
            Self::Status => part == Part::Orchestrator,
            Self::Abort => part == Part::Router,
            Self::DynamicAbort => matches!(part, Part::Router | Part::Replicas),
            Self::AbortedRoutes => matches!(part, Part::Orchestrator | Part::Router | Part::Bus),
            Self::Traffic => part != Part::Analysis,
            Self::Deadlines => part == Part::Replicas,
            Self::Everything => true,
        }
    }
}

/// A clock for each [`Guarantee`].
pub struct Clocks([Clock; Guarantee::ALL.len()]);

impl Clocks {
    pub fn new(limits: Limits) -> Self {
        Self(Guarantee::ALL.map(|_| Clock { limits, disturbances: Vec::new() }))
    }

    pub fn of(&self, guarantee: Guarantee) -> &Clock {
        &self.0[guarantee as usize]
    }

    /// With no `part`, the fault is in all of them.
    pub fn disturb(&mut self, part: Option<Part>, from: Timestamp, until: Timestamp) {
        for guarantee in
            Guarantee::ALL.into_iter().filter(|guarantee| part.is_none_or(|part| guarantee.needs(part)))
        {
            self.0[guarantee as usize].disturb(from, until);
        }
    }
}

pub struct Clock {
    pub limits: Limits,
    /// Sorted, and merged where they overlap.
    disturbances: Vec<(Timestamp, Timestamp)>,
}

impl Clock {
    fn disturb(&mut self, from: Timestamp, until: Timestamp) {
        self.disturbances.push((from, until));
        self.disturbances.sort_unstable();
        self.disturbances.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
    }

    pub fn was_disturbed(&self, from: Timestamp, until: Timestamp) -> bool {
        self.disturbances.iter().any(|&(start, end)| start <= until && end >= from)
    }

    /// The start of the latest fault-free period of one lag. The services must know of everything before it.
    pub fn horizon(&self, now: Timestamp) -> Timestamp {
        let mut calm_until = now;
        for &(start, end) in self.disturbances.iter().rev().filter(|(start, _)| *start < now) {
            if calm_until.duration_since(end) > self.limits.lag {
                break;
            }
            calm_until = start;
        }
        before(calm_until, self.limits.lag)
    }
}

pub fn before(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}
