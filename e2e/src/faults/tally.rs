//! What a run has done and measured.

use std::{collections::BTreeMap, fmt, ops::AddAssign, time::Duration};

use anyhow::{Result, ensure};

use super::Fault;

#[derive(Clone, Default)]
pub struct Tally {
    /// Each fault, and the time from its signal until a standby was seen to hold the Lease.
    faults: Vec<(Fault, Option<Duration>)>,
    pub releases: usize,
    pub aborts: usize,
    pub scalings: usize,
    pub changes: usize,
    pub time: Duration,
    /// The parts of that time in which the checker excused lateness: for a fault, and else for a slow API server.
    pub disturbed: Duration,
    pub stalled: Duration,
}

impl Tally {
    pub(super) fn count(&mut self, fault: Fault, takeover: Option<Duration>) {
        self.faults.push((fault, takeover));
    }

    pub fn faults(&self) -> usize {
        self.faults.len()
    }

    pub(super) fn ensure_takeovers_were_in_time(&self) -> Result<()> {
        for (fault, took) in self.faults.iter().filter_map(|(fault, took)| Some((fault, (*took)?))) {
            let limit = Duration::from_secs(if matches!(fault, Fault::TerminateLeader(_)) { 2 } else { 20 });
            ensure!(took < limit, "the takeover after {fault:?} took {took:.2?}, and the limit is {limit:?}");
        }
        Ok(())
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.faults.extend(other.faults);
        self.releases += other.releases;
        self.aborts += other.aborts;
        self.scalings += other.scalings;
        self.changes += other.changes;
        self.time += other.time;
        self.disturbed += other.disturbed;
        self.stalled += other.stalled;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { releases, aborts, scalings, changes, time, disturbed, stalled, .. } = self;
        writeln!(
            f,
            "{} faults in {time:.0?}, of which {disturbed:.0?} under a fault and {stalled:.0?} with a slow API server",
            self.faults()
        )?;
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (fault, took) in &self.faults {
            kinds.entry(fault.kind()).or_default().push(*took);
        }
        for (kind, faults) in kinds {
            write!(f, "{:5}  {kind}", faults.len())?;
            let mut times: Vec<_> = faults.iter().flatten().map(Duration::as_secs_f64).collect();
            times.sort_by(f64::total_cmp);
            if let (Some(min), Some(max)) = (times.first(), times.last()) {
                let median = f64::midpoint(times[(times.len() - 1) / 2], times[times.len() / 2]);
                write!(f, ": takeover min {min:.2} s, median {median:.2} s, max {max:.2} s")?;
            }
            writeln!(f)?;
        }
        write!(
            f,
            "{releases} releases, {aborts} aborts and {scalings} scalings finished; {changes} changes checked"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Service;

    #[test]
    fn each_signal_has_its_own_limit() {
        let (terminate, kill) = (Fault::TerminateLeader(Service::Router), Fault::KillLeader(Service::Router));
        for (fault, seconds, passes) in
            [(terminate, 1, true), (terminate, 2, false), (kill, 19, true), (kill, 20, false)]
        {
            let mut tally = Tally::default();
            tally.count(fault, Some(Duration::from_secs(seconds)));
            assert_eq!(tally.ensure_takeovers_were_in_time().is_ok(), passes, "{fault:?} {seconds}");
        }
    }
}
