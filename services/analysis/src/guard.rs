//! Where metrics may send requests. Whoever can write a template chooses the URL, and the request comes
//! from inside the cluster.

use std::{
    error::Error,
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The metadata services of Alibaba, AWS, Azure, Google and Oracle that lie outside the link-local ranges.
const METADATA: [IpAddr; 7] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Names that lead to a metadata service on a proxy's own machine, whatever they mean in the cluster.
const METADATA_NAMES: [&str; 4] = ["metadata", "metadata.goog", "metadata.google.internal", "instance-data"];

/// Behind a proxy, the cluster's resolver may never answer for an outside name.
const LOOK_UP_BEFORE_PROXY: Duration = Duration::from_secs(2);

/// The operator's allow-list. An empty one allows all but link-local addresses.
#[derive(Clone, Debug, Default)]
pub struct Guard(Arc<[Allowed]>);

#[derive(Debug)]
enum Allowed {
    Network(IpNet),
    Name(String),
    /// With its leading dot.
    Suffix(String),
}

/// It names no host, as that may come from a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    LinkLocal,
    NotListed,
}

impl Guard {
    /// Checks what can be checked without DNS. A name's addresses are checked when it is resolved.
    pub fn check_url(&self, url: &Url) -> Result<(), Refusal> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check_address(None, address.into()),
            Some(Host::Ipv6(address)) => self.check_address(None, address.into()),
            Some(Host::Domain(name)) if self.admits(name) || self.networks().next().is_some() => Ok(()),
            _ => Err(Refusal::NotListed),
        }
    }

    /// A proxy looks the name up itself, so it is looked up here first.
    pub async fn check_before_proxy(&self, url: &Url) -> Result<(), Refusal> {
        let Some(Host::Domain(name)) = url.host() else { return Ok(()) };
        let found = tokio::time::timeout(LOOK_UP_BEFORE_PROXY, tokio::net::lookup_host((name, 0))).await;
        let found: Vec<_> = found.into_iter().flatten().flatten().map(|it| it.ip()).collect();
        self.check_proxied_name(name, &found)
    }

    /// The proxy may choose any of the addresses, so all must be allowed. Without any, only the name can be judged.
    fn check_proxied_name(&self, name: &str, found: &[IpAddr]) -> Result<(), Refusal> {
        let name = name.trim_end_matches('.');
        if METADATA_NAMES.contains(&name) || name.starts_with("instance-data.") {
            return Err(Refusal::LinkLocal);
        }
        if found.is_empty() && !self.admits(name) {
            return Err(Refusal::NotListed);
        }
        found.iter().try_for_each(|address| self.check_address(Some(name), *address))
    }

    fn check_address(&self, name: Option<&str>, address: IpAddr) -> Result<(), Refusal> {
        let address = plain(address);
        let mut around = self.networks().filter(|network| network.contains(&address));
        if is_link_local(address) {
            // Only an entry that lies wholly inside these ranges allows them, so that a name or a wide network cannot
            // do so by accident.
            let is_meant = around.any(|it| is_link_local(it.network()) && is_link_local(it.broadcast()));
            return if is_meant { Ok(()) } else { Err(Refusal::LinkLocal) };
        }
        let is_listed =
            self.0.is_empty() || name.is_some_and(|it| self.admits(it)) || around.next().is_some();
        if is_listed { Ok(()) } else { Err(Refusal::NotListed) }
    }

    /// Those of a name's addresses that may be reached.
    fn allowed_addresses(&self, name: &str, mut found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let refusal = found.iter().find_map(|it| self.check_address(Some(name), it.ip()).err());
        found.retain(|it| self.check_address(Some(name), it.ip()).is_ok());
        refusal.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    fn admits(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        self.0.is_empty()
            || self.0.iter().any(|allowed| match allowed {
                Allowed::Name(listed) => name == listed,
                Allowed::Suffix(suffix) => name.ends_with(suffix),
                Allowed::Network(_) => false,
            })
    }

    fn networks(&self) -> impl Iterator<Item = &IpNet> {
        self.0.iter().filter_map(|allowed| if let Allowed::Network(it) = allowed { Some(it) } else { None })
    }
}

/// The client connects to exactly the addresses that were checked, so DNS cannot change the target in between.
impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(guard.allowed_addresses(name.as_str(), found)?.into_iter()) as Addrs)
        })
    }
}

/// The IPv4 address that an IPv6 one stands for, mapped or behind NAT64.
fn plain(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(it) if matches!(it.segments(), [0x64, 0xff9b, 0 | 1, ..]) => {
            Ipv4Addr::from_bits(it.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    METADATA.contains(&address)
        || match address {
            IpAddr::V4(it) => it.is_link_local(),
            IpAddr::V6(it) => it.is_unicast_link_local(),
        }
}

impl FromStr for Guard {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let entries = list.split([',', ' ', '\t', '\r', '\n']).filter(|entry| !entry.is_empty());
        let entries = entries.map(|entry| {
            allowed(entry).ok_or_else(|| {
                format!(
                    "{entry:?} is no host, *.domain, address or CIDR; leave out any scheme, port and path"
                )
            })
        });
        entries.collect::<Result<_, _>>().map(Self)
    }
}

fn allowed(entry: &str) -> Option<Allowed> {
    if let Some(network) = entry.parse().ok().or_else(|| entry.parse::<IpAddr>().ok().map(IpNet::from)) {
        return Some(Allowed::Network(network));
    }
    let domain = entry.strip_prefix("*.");
    let Host::Domain(name) = Host::parse(domain.unwrap_or(entry).trim_end_matches('.')).ok()? else {
        return None;
    };
    let is_plain = !name.starts_with('.') && !name.contains('*');
    is_plain.then(|| if domain.is_some() { Allowed::Suffix(format!(".{name}")) } else { Allowed::Name(name) })
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LinkLocal => {
                "the address is link-local or a cloud's metadata service, and is refused; \
                 an operator can list it in sluice-analysis --allow-hosts"
            }
            Self::NotListed => "the host is not in sluice-analysis --allow-hosts; ask an operator to add it",
        })
    }
}

impl Error for Refusal {}

/// These only judge addresses. Nothing is looked up or sent.
#[cfg(test)]
mod tests {
    use super::{Refusal::*, *};

    fn check(list: &str, host: &str) -> Result<(), Refusal> {
        list.parse::<Guard>().unwrap().check_url(&format!("http://{host}/").parse().unwrap())
    }

    fn allowed_addresses(list: &str, name: &str, addresses: &[&str]) -> Result<usize, Refusal> {
        let found = addresses.iter().map(|it| SocketAddr::new(it.parse().unwrap(), 0)).collect();
        list.parse::<Guard>().unwrap().allowed_addresses(name, found).map(|kept| kept.len())
    }

    #[test]
    fn link_local_addresses_are_refused_however_they_are_spelt() {
        let spellings = "169.254.0.7 2851995655 0xa9fe0007 0251.0376.0.7 169.254.7 169.254.0.7. user@169.254.0.7:80 \
            [::ffff:169.254.0.7] [64:ff9b::a9fe:7] [fe80::1] [febf::1] \
            [64:ff9b:1::a9fe:7] [fd00:ec2::254] 100.100.100.200 168.63.129.16 192.0.0.192";
        for host in spellings.split(' ') {
            assert_eq!(check("", host), Err(LinkLocal), "{host}");
            assert_eq!(check("0.0.0.0/0,::/0", host), Err(LinkLocal), "{host}");
        }
        for host in ["10.0.0.1", "127.0.0.1", "169.255.0.1", "[fd00::1]", "prometheus.monitoring"] {
            assert_eq!(check("", host), Ok(()), "{host}");
        }
    }

    #[test]
    fn a_name_does_not_lead_to_a_link_local_address() {
        assert_eq!(allowed_addresses("", "a.test", &["169.254.0.7"]), Err(LinkLocal));
        assert_eq!(allowed_addresses("a.test", "a.test", &["169.254.0.7"]), Err(LinkLocal));
        assert_eq!(allowed_addresses("", "a.test", &["169.254.0.7", "10.0.0.1"]), Ok(1));
        assert_eq!(allowed_addresses("169.254.0.0/24", "a.test", &["169.254.0.7", "169.254.1.7"]), Ok(1));
    }

    #[test]
    fn a_proxy_is_not_asked_for_a_name_that_may_lead_to_one() {
        let proxied = |list: &str, name, addresses: &[&str]| {
            let found: Vec<_> = addresses.iter().map(|it| it.parse().unwrap()).collect();
            list.parse::<Guard>().unwrap().check_proxied_name(name, &found)
        };
        assert_eq!(proxied("", "a.test", &["10.0.0.1", "169.254.0.7"]), Err(LinkLocal));
        assert_eq!(proxied("", "metadata.google.internal.", &[]), Err(LinkLocal));
        assert_eq!(proxied("", "instance-data.ec2.internal", &[]), Err(LinkLocal));
        assert_eq!(proxied("", "metadata", &["10.0.0.1"]), Err(LinkLocal));
        assert_eq!(proxied("10.0.0.0/8", "a.test", &[]), Err(NotListed));
        assert_eq!([proxied("", "a.test", &[]), proxied("a.test", "a.test", &[])], [Ok(()), Ok(())]);
    }

    #[test]
    fn an_allow_list_admits_only_what_it_names() {
        let list = "Prom.test., *.svc.test,\n";
        for (host, want) in [
            ("prom.test:9090", Ok(())),
            ("PROM.test.", Ok(())),
            ("a.b.svc.test", Ok(())),
            ("svc.test", Err(NotListed)),
            ("notsvc.test", Err(NotListed)),
            ("prom.test.other.test", Err(NotListed)),
            ("prom.test@other.test", Err(NotListed)),
            ("10.0.0.1", Err(NotListed)),
        ] {
            assert_eq!(check(list, host), want, "{host}");
        }
        assert_eq!(allowed_addresses("prom.test,10.0.0.0/8", "prom.test", &["192.0.2.1"]), Ok(1));
        assert_eq!(
            allowed_addresses("prom.test,10.0.0.0/8", "other.test", &["192.0.2.1", "10.1.1.1"]),
            Ok(1)
        );
        assert_eq!(allowed_addresses("prom.test,10.0.0.0/8", "other.test", &["192.0.2.1"]), Err(NotListed));
    }

    #[test]
    fn a_bad_entry_is_named() {
        for entry in ["http://prom.test", "prom.test:9090", "*", "a.*.test", ".test", "10.0.0.0/33", "10.1"] {
            let error = format!("ok.test,{entry}").parse::<Guard>().unwrap_err();
            assert!(error.starts_with(&format!("{entry:?} is no host")), "{error}");
        }
    }
}
