//! A private Slurm of one node: plain processes on the loopback address, with their own munge.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, TcpListener, ToSocketAddrs};
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

const PATIENCE: Duration = Duration::from_secs(300);

/// The running daemons. Dropping this cancels their jobs and stops them.
pub struct Slurm {
    shell: Shell,
    daemons: Vec<Child>,
}

impl Slurm {
    /// Starts the daemons with all their files in `folder`, and waits until the node takes jobs.
    pub fn start(folder: &Path) -> Result<Self> {
        let shell = Shell::new()?;
        shell.change_dir(folder);
        let configuration = folder.join("slurm.conf");
        shell.set_var("SLURM_CONF", &configuration);
        fs::write(&configuration, configure(&shell, folder)?)?;
        cmd!(shell, "mungekey --create --keyfile {folder}/munge.key")
            .quiet()
            .run()
            .context("this task needs Debian's slurmctld, slurmd, slurm-client and munge")?;

        let mut slurm = Self {
            shell,
            daemons: Vec::new(),
        };
        let shell = slurm.shell.clone();
        let munge = cmd!(
            shell,
            "munged --foreground --key-file {folder}/munge.key --socket {folder}/munge.socket
             --pid-file {folder}/munge.pid --seed-file {folder}/munge.seed --origin 127.0.0.1"
        );
        slurm.spawn(munge.into(), &folder.join("munged.log"))?;
        slurm.wait_until("munge is up", || Ok(folder.join("munge.socket").exists()))?;
        slurm.spawn(
            cmd!(shell, "slurmctld -D").into(),
            &folder.join("slurmctld.log"),
        )?;
        slurm.spawn(
            cmd!(shell, "slurmd -D -N node").into(),
            &folder.join("slurmd.log"),
        )?;
        slurm.wait_until("the node is idle", || {
            let state = cmd!(shell, "sinfo --noheader --format %T")
                .ignore_stderr()
                .read();
            Ok(state.is_ok_and(|state| state == "idle"))
        })?;
        Ok(slurm)
    }

    /// A shell in the cluster's folder, whose Slurm commands reach this cluster.
    pub fn shell(&self) -> Shell {
        self.shell.clone()
    }

    /// Polls until `done`, and fails if a daemon ends or it takes too long.
    pub fn wait_until(&mut self, what: &str, done: impl Fn() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !done()? {
            for daemon in &mut self.daemons {
                if let Some(status) = daemon.try_wait()? {
                    bail!("a daemon ended ({status}) before {what}");
                }
            }
            ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn spawn(&mut self, mut daemon: Command, log: &Path) -> Result<()> {
        let log = File::create(log)?;
        daemon.stdout(log.try_clone()?).stderr(log);
        self.daemons.push(
            daemon
                .spawn()
                .with_context(|| format!("starting {daemon:?}"))?,
        );
        Ok(())
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        // Each of these fails only where there is nothing left to stop.
        let _ = cmd!(self.shell, "scancel --partition main")
            .quiet()
            .ignore_stderr()
            .run();
        for daemon in self.daemons.iter_mut().rev() {
            let id = daemon.id().to_string();
            let _ = cmd!(self.shell, "kill {id}").quiet().ignore_stderr().run();
            let _ = daemon.wait();
        }
    }
}

fn configure(shell: &Shell, folder: &Path) -> Result<String> {
    let host = cmd!(shell, "hostname --short").read()?;
    // Slurm listens on the address of the machine's own name.
    let address = (cmd!(shell, "hostname").read()?, 0)
        .to_socket_addrs()?
        .map(|address| address.ip())
        .find(IpAddr::is_ipv4)
        .filter(IpAddr::is_loopback)
        .with_context(|| {
            format!("{host} is not a loopback name: Slurm would listen on the network")
        })?;
    let user = cmd!(shell, "id --user --name").read()?;
    let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let controller = free()?;
    let node = free()?;
    let controller = controller.local_addr()?.port();
    let node = node.local_addr()?.port();
    let folder = folder.display();
    Ok(format!(
        "ClusterName=surestep
SlurmctldHost={host}({address})
SlurmctldPort={controller}
SlurmdPort={node}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ReturnToService=2
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=2
PartitionName=main Nodes=node Default=YES State=UP
"
    ))
}
