//! Links that the daemon opens, for the agents that cannot carry one on their standard streams.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::net::{self, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ferry_core::net::PortRange;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::{Secret, daemon};
use crate::agent::{pbs, tasks};

/// How long a caller has to say which daemon it is.
const PATIENCE: Duration = Duration::from_secs(30);

/// A daemon's connection, once it has called.
pub type Call = oneshot::Receiver<TcpStream>;

/// Who waits for each daemon, by its [`name`].
type Expected = Rc<RefCell<HashMap<Vec<u8>, oneshot::Sender<TcpStream>>>>;

thread_local! {
    /// One port serves all of a process's daemons, since a firewall may leave few.
    static LISTENER: OnceCell<(u16, Expected)> = const { OnceCell::new() };
}

/// The port at which the daemon that has `secret` is to call, and its call. `ports` are the first that may be
/// used, and how many.
pub fn expect(secret: &Secret, ports: [u16; 2]) -> Result<(u16, Call)> {
    LISTENER.with(|listener| {
        let (port, expected) = match listener.get() {
            Some(listening) => listening,
            None => listen(ports).map(|listening| listener.get_or_init(|| listening))?,
        };
        let (waiter, call) = oneshot::channel();
        expected.borrow_mut().insert(name(secret), waiter);
        Ok((*port, call))
    })
}

/// Runs a daemon. `arguments` are mpirun's host and port, and under PBS what its secret is made from.
pub async fn run(arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let arguments: Vec<_> = arguments.map(|word| word.to_string_lossy().into_owned()).collect();
    let (host, port, secret) = match &arguments[..] {
        [host, port] => (host, port, daemon::take_secret(&mut daemon::standard_input()?).await?),
        [host, port, salt] => (host, port, pbs::secret(salt)?),
        _ => bail!("{} is for mpirun's own use", tasks::FLAG),
    };
    let mut stream = TcpStream::connect((host.as_str(), port.parse()?)).await.with_context(|| {
        format!(
            "cannot connect to mpirun at port {port} of {host} (behind a firewall, set btl_tcp_port_min_v4)"
        )
    })?;
    stream.write_all(&name(&secret)).await?;
    let _ignored = daemon::ignore_user_signals()?;
    daemon::answer(stream, secret).await.map(|()| 0)
}

/// What a daemon says first. It tells nothing of the secret, which the handshake then proves.
fn name(secret: &Secret) -> Vec<u8> {
    secret.mixed(b"callback").to_hex().into_bytes()
}

fn listen([first, count]: [u16; 2]) -> Result<(u16, Expected)> {
    let anywhere =
        |port| [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
    let listener = PortRange::new(first, count).bind(0, |port| net::TcpListener::bind(&anywhere(port)[..]));
    let listener = listener.context("cannot open a port for the daemons to call")?;
    listener.set_nonblocking(true)?;
    let (port, expected) = (listener.local_addr()?.port(), Expected::default());
    spawn_local(accept(TcpListener::from_std(listener)?, expected.clone()));
    Ok((port, expected))
}

async fn accept(listener: TcpListener, expected: Expected) {
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            // Descriptors have run out; some will come back.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let expected = expected.clone();
        spawn_local(async move {
            let mut name = vec![0; Secret::HEX_LENGTH];
            if let Ok(Ok(_)) = timeout(PATIENCE, stream.read_exact(&mut name)).await {
                expected.borrow_mut().remove(&name).map(|waiter| waiter.send(stream));
            }
        });
    }
}
