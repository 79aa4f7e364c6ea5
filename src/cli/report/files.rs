//! The files that a run writes. Each appears whole, once the run has ended well, or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempPath;

use super::csv::CsvReport;
use super::earlier::is_stream;
use super::{Format, Subject, Whole};
use crate::compare::RowPair;
use crate::diff::Finding;
use crate::model::Report;

/// An output under a temporary name, which is deleted unless it is published.
pub(in crate::cli) struct Draft {
    path: PathBuf,
    temporary: Option<TempPath>,
}

impl Draft {
    pub fn create(path: &Path) -> anyhow::Result<(Self, BufWriter<File>)> {
        let open = || -> std::io::Result<_> {
            if is_stream(path) {
                let stream = File::options().append(true).open(path)?;
                return Ok((path.to_owned(), None, stream));
            }
            // Write through a link, and leave the link in place.
            let linked = fs::read_link(path).map(|to| path.with_file_name("").join(to));
            let path = std::path::absolute(linked.as_deref().unwrap_or(path))?;
            let folder = path.parent().unwrap_or(&path);
            fs::metadata(folder)?;
            let (file, temporary) = (tempfile::Builder::new().prefix(".rowdrift-"))
                .make_in(folder, |name| File::create_new(name))?
                .into_parts();
            Ok((path, Some(temporary), file))
        };
        let (path, temporary, file) = open().with_context(|| cannot_write(path))?;
        Ok((Self { path, temporary }, BufWriter::new(file)))
    }

    pub fn publish(self) -> anyhow::Result<()> {
        let Some(temporary) = self.temporary else {
            return Ok(());
        };
        let published = temporary.persist(&self.path).map_err(|failed| failed.error);
        published.with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

enum Writer {
    Csv(Box<CsvReport<BufWriter<File>>>),
    /// A report that is rendered at the end.
    Rendered(Format, BufWriter<File>),
}

impl Writer {
    fn finish(self, subject: &Subject, columns: &[String], report: &Report) -> anyhow::Result<()> {
        let mut out = match self {
            Self::Csv(csv) => csv.finish(columns, report)?,
            Self::Rendered(format, mut out) => {
                let text = match format {
                    Format::Markdown => super::markdown::markdown(subject, report),
                    Format::Html => super::html::html(subject, report),
                    Format::Junit => super::whole::junit::of_one(subject, report),
                    Format::Json | Format::Csv => super::json(report),
                };
                out.write_all(text.as_bytes())?;
                out
            }
        };
        Ok(out.flush()?)
    }
}

/// Every `--report` of a run, each with its path.
pub(in crate::cli) struct Files(Vec<(PathBuf, Writer)>);

impl Files {
    /// Called before the run, so that a bad path does not waste it. The drafts come apart from the
    /// writers, so that they can be dropped while a thread is stuck in a write.
    pub fn create(reports: &[(Format, PathBuf)]) -> anyhow::Result<(Self, Vec<Draft>)> {
        let (mut files, mut drafts) = (Vec::new(), Vec::new());
        for (format, path) in reports {
            let (draft, out) = Draft::create(path)?;
            let writer = match format {
                Format::Csv => Writer::Csv(Box::new(CsvReport::new(out))),
                format => Writer::Rendered(*format, out),
            };
            files.push((draft.path.clone(), writer));
            drafts.push(draft);
        }
        Ok((Self(files), drafts))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, columns: &[String], finding: &Finding) -> anyhow::Result<()> {
        (finding.rows()).try_for_each(|row| self.add_row(columns, finding.key_width(), &row))
    }

    /// Adds a row to the reports that list them all.
    pub fn add_row(
        &mut self,
        columns: &[String],
        key_width: usize,
        row: &RowPair<'_>,
    ) -> anyhow::Result<()> {
        for (path, writer) in &mut self.0 {
            if let Writer::Csv(csv) = writer {
                (csv.add(columns, key_width, row)).with_context(|| cannot_write(path))?;
            }
        }
        Ok(())
    }

    pub fn finish_whole(self, whole: &Whole) -> anyhow::Result<()> {
        for (path, writer) in self.0 {
            if let Writer::Rendered(format, mut out) = writer {
                let written = out.write_all(whole.render(format).as_bytes());
                written
                    .and_then(|()| out.flush())
                    .with_context(|| cannot_write(&path))?;
            }
        }
        Ok(())
    }

    pub fn finish(
        self,
        subject: &Subject,
        columns: &[String],
        report: &Report,
    ) -> anyhow::Result<()> {
        self.0.into_iter().try_for_each(|(path, writer)| {
            (writer.finish(subject, columns, report)).with_context(|| cannot_write(&path))
        })
    }
}
