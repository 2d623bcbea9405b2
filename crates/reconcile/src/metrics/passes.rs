//! How long one parent's passes took. A `prometheus::Histogram` for each parent would take thirty times the memory.

use std::time::Duration;

use prometheus::proto::{Bucket, Histogram};

/// Argo's bucket bounds, in seconds.
const BOUNDS: [f64; 5] = [0.01, 0.15, 0.25, 0.5, 1.0];

#[derive(Clone, Copy, Default)]
pub struct Passes {
    count: u32,
    seconds: f64,
    within: [u32; BOUNDS.len()],
}

impl Passes {
    pub fn count(&mut self, took: Duration) {
        self.count = self.count.wrapping_add(1);
        self.seconds += took.as_secs_f64();
        for (within, bound) in self.within.iter_mut().zip(BOUNDS) {
            *within = within.wrapping_add((took.as_secs_f64() <= bound).into());
        }
    }

    /// `None` before the first pass.
    pub fn histogram(&self) -> Option<Histogram> {
        let bucket = |(within, bound): (u32, f64)| {
            let mut bucket = Bucket::default();
            bucket.set_cumulative_count(within.into());
            bucket.set_upper_bound(bound);
            bucket
        };
        let mut histogram = Histogram::default();
        histogram.set_sample_count(self.count.into());
        histogram.set_sample_sum(self.seconds);
        histogram.set_bucket(self.within.into_iter().zip(BOUNDS).map(bucket).collect());
        (self.count > 0).then_some(histogram)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_as_the_library_s_histogram_does() {
        let options = prometheus::HistogramOpts::new("passes", "help").buckets(BOUNDS.into());
        let (theirs, mut ours) = (prometheus::Histogram::with_opts(options).unwrap(), Passes::default());
        assert_eq!(ours.histogram(), None);
        for took in [1, 10, 200, 1000, 3000].map(Duration::from_millis) {
            theirs.observe(took.as_secs_f64());
            ours.count(took);
        }
        let theirs = prometheus::core::Metric::metric(&theirs);
        assert_eq!(ours.histogram().as_ref(), Some(theirs.get_histogram()));
    }
}
