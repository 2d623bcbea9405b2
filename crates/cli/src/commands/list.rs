//! `list`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use sluice_client::{Change, Fleet, Resource, Summary};
use sluice_resources::{Key, Rollout};

use crate::{
    kubectl::Kubectl,
    names, show,
    terminal::{Line, Output, Terminal, Tone, table},
};

#[derive(clap::Args)]
pub struct List {
    /// `rollouts`, which may be left out
    kind: Option<String>,

    /// In all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only the Rollout of this name
    #[arg(long)]
    name: Option<String>,

    /// Only Rollouts with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<String>,

    /// Then print a line for each change
    #[arg(short, long)]
    watch: bool,

    /// Start each line with the time
    #[arg(long)]
    timestamps: bool,

    #[command(flatten)]
    output: Output,
}

impl List {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let kind = self.kind.as_deref().unwrap_or("rollouts");
        ensure!(
            names::is_rollout(kind),
            "Sluice lists only rollouts, not {kind:?}; for one of them, give --name"
        );
        let name = self.name.as_deref().map(names::checked).transpose()?;
        let session = kubectl.connect().await?;
        let (namespace, labels) =
            ((!self.all_namespaces).then_some(&*session.namespace), self.selector.as_deref());

        let found = session.cluster.list(Resource::ROLLOUT, namespace, labels).await?;
        let mut rollouts = found.iter().map(Rollout::from_json).collect::<Result<Vec<_>, _>>()?;
        rollouts.retain(|it| name.is_none_or(|name| *it.metadata.key.name == *name));
        let mut fleet = session.cluster.fleet(namespace, name, labels);
        let known: BTreeMap<_, _> =
            fleet.load(&rollouts).await.into_iter().map(|it| (it.key.clone(), it)).collect();
        let all: Vec<_> = known.values().collect();
        match self.output.format {
            Some(format) if self.watch => {
                all.iter().try_for_each(|summary| terminal.data(format, summary))?
            }
            Some(format) => terminal.data(format, &all)?,
            None if all.is_empty() && !self.watch => {
                let place = namespace.map_or(String::new(), |name| format!(" in the namespace {name}"));
                terminal.complain([Line::from(format!("There are no Rollouts{place}."))]);
            }
            None => terminal.print(self.lines(all))?,
        }
        if self.watch {
            self.follow(fleet, known, terminal).await?;
        }
        Ok(())
    }

    async fn follow(
        &self,
        mut fleet: Fleet,
        mut known: BTreeMap<Key, Summary>,
        terminal: &Terminal,
    ) -> Result<()> {
        loop {
            match fleet.next().await {
                Change::Put(summary) => {
                    let summary = *summary;
                    if known.insert(summary.key.clone(), summary.clone()).as_ref() == Some(&summary) {
                        continue;
                    }
                    match self.output.format {
                        Some(format) => terminal.data(format, &summary)?,
                        // Among all the others, so that its columns line up with theirs.
                        None => terminal.print(self.lines(known.values().chain([&summary])).pop())?,
                    }
                }
                Change::Deleted(key) => {
                    known.remove(&key);
                    terminal.complain([Line::from(format!("Rollout {key} is gone."))]);
                }
                Change::Listed => {}
                Change::Trouble(cause) => {
                    terminal.complain([Line::toned(Tone::Warning, "warning: ").plain(cause)])
                }
            }
        }
    }

    fn lines<'a>(&self, summaries: impl IntoIterator<Item = &'a Summary>) -> Vec<Line> {
        let now = Timestamp::now();
        let wanted = [self.timestamps, self.all_namespaces].into_iter().chain(std::iter::repeat(true));
        let header = ["TIME", "NAMESPACE"].into_iter().chain(show::LIST_HEADER).zip(wanted.clone());
        let rows = summaries.into_iter().map(|summary| {
            let extras = [Line::from(format!("{now:.0}")), Line::from(&*summary.key.namespace)];
            let cells = extras.into_iter().chain(show::list_row(summary, now)).zip(wanted.clone());
            cells.filter_map(|(cell, is_wanted)| is_wanted.then_some(cell)).collect()
        });
        table(&header.filter_map(|(title, is_wanted)| is_wanted.then_some(title)).collect::<Vec<_>>(), rows)
    }
}
