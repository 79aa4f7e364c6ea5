//! The databases of the build and of production.

use std::cell::RefCell;
use std::collections::HashMap;

use super::args::Args;
use super::profile::Profile;
use super::project::Project;
use crate::connect::Database;
use crate::model::{Side, Sides};

/// Production is the source, and the build is the target.
pub(super) struct Connections<'a> {
    args: &'a Args,
    /// It is needed only for a side without a URL.
    profile: Option<Profile>,
    build_target: String,
    pub production_target: Option<String>,
    /// By URL.
    opened: RefCell<Sides<HashMap<String, Database>>>,
}

impl<'a> Connections<'a> {
    pub fn new(args: &'a Args, project: &Project) -> anyhow::Result<Self> {
        let is_needless =
            args.url.is_some() && !project.profiles_folder.join("profiles.yml").exists();
        let profile = (!is_needless).then(|| Profile::read(project)).transpose()?;
        let build_target = match (&project.target, &profile) {
            (None, Some(profile)) => profile.default_target()?,
            (target, _) => target.clone().unwrap_or_default(),
        };
        let usual = profile.as_ref().and_then(Profile::production_target);
        Ok(Self {
            args,
            profile,
            build_target,
            production_target: args.prod_target.clone().or(usual),
            opened: RefCell::default(),
        })
    }

    fn url(&self, side: Side, database: Option<&str>) -> anyhow::Result<String> {
        let typed = Sides::new(&self.args.prod_url, &self.args.url)[side];
        let target = Sides::new(self.production_target.as_ref(), Some(&self.build_target))[side];
        match (typed, &self.profile, target) {
            (Some(url), ..) => Ok(url.clone()),
            (None, Some(profile), Some(target)) => profile.url(target, database),
            _ => self.url(Side::Target, database),
        }
    }

    pub fn open(&self, side: Side, database: Option<&str>) -> anyhow::Result<Database> {
        let (url, opened) = (
            self.url(side, database)?,
            &mut self.opened.borrow_mut()[side],
        );
        if let Some(database) = opened.get(&url) {
            return Ok(database.clone());
        }
        let Args { common, load, .. } = self.args;
        let database = load.open(&url, common.timezones()[side], load.threads)?;
        opened.insert(url, database.clone());
        Ok(database)
    }

    pub async fn close(self) {
        let opened = self.opened.into_inner();
        futures::future::join_all(opened.iter().flat_map(HashMap::values).map(Database::close))
            .await;
    }
}
