//! Writes metric families one at a time.
//!
//! They are built from the daemon's state at each scrape and not kept in a registry. So a removed pair
//! leaves no series behind, and a result that does not exist has none.

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

pub(super) struct Exposition {
    text: String,
    /// The family that samples are added to, until the next one begins.
    family: MetricFamily,
    /// Its samples. The vector is reused from family to family.
    metrics: Vec<Metric>,
    error: Option<prometheus::Error>,
}

impl Exposition {
    /// With room for `bytes`, so that megabytes of text are not copied again and again as they grow.
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            text: String::with_capacity(bytes),
            family: MetricFamily::default(),
            metrics: Vec::new(),
            error: None,
        }
    }

    pub fn gauge(&mut self, name: &str, help: &str) {
        self.begin(MetricType::GAUGE, name, help);
    }

    pub fn counter(&mut self, name: &str, help: &str) {
        self.begin(MetricType::COUNTER, name, help);
    }

    pub fn histogram(&mut self, name: &str, help: &str) {
        self.begin(MetricType::HISTOGRAM, name, help);
    }

    pub fn finish(mut self) -> prometheus::Result<String> {
        self.write_family();
        self.error.map_or(Ok(self.text), Err)
    }

    fn begin(&mut self, kind: MetricType, name: &str, help: &str) {
        self.write_family();
        self.family.set_name(format!("rowdrift_{name}"));
        self.family.set_help(help.to_owned());
        self.family.set_field_type(kind);
    }

    /// A family without samples is left out.
    fn write_family(&mut self) {
        if self.metrics.is_empty() {
            return;
        }
        self.family.set_metric(std::mem::take(&mut self.metrics));
        let family = std::slice::from_ref(&self.family);
        if let Err(error) = TextEncoder::new().encode_utf8(family, &mut self.text) {
            self.error = Some(error);
        }
        self.metrics = self.family.take_metric();
        self.metrics.clear();
    }

    pub fn add(&mut self, labels: &[(&str, &str)], value: f64) {
        let mut metric = labelled(labels);
        if self.family.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.metrics.push(metric);
    }

    /// `buckets` holds each upper bound with the number of observations up to it.
    pub fn add_histogram(
        &mut self,
        labels: &[(&str, &str)],
        buckets: impl Iterator<Item = (f64, u64)>,
        count: u64,
        sum: f64,
    ) {
        let buckets = buckets.map(|(bound, within)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(within);
            bucket
        });
        let mut histogram = Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        let mut metric = labelled(labels);
        metric.set_histogram(histogram);
        self.metrics.push(metric);
    }
}

fn labelled(labels: &[(&str, &str)]) -> Metric {
    let pairs = labels.iter().map(|&(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(value.to_owned());
        pair
    });
    Metric::from_label(pairs.collect())
}
