//! Which proxy a request goes through, by the variables that Go's and curl's clients read.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ureq::Proxy;
use url::Url;

use super::variable::variable;

/// Its name and value, in either case.
fn setting(name: &str) -> Option<(String, String)> {
    [name.to_uppercase(), name.to_lowercase()]
        .into_iter()
        .find_map(|name| variable(&name).map(|value| (name, value)))
}

pub fn for_url(url: &Url) -> Result<Option<Proxy>> {
    let exempt = setting("no_proxy").unwrap_or_default().1.to_lowercase();
    if exempt.split([',', ' ']).any(|entry| exempts(entry, url)) {
        return Ok(None);
    }
    let named = setting(&format!("{}_proxy", url.scheme())).or_else(|| setting("all_proxy"));
    // The value may hold a login, so it is not shown.
    named
        .map(|(name, value)| {
            Proxy::new(&value)
                .ok()
                .with_context(|| format!("{name} is not the URL of a proxy"))
        })
        .transpose()
}

fn is_within(address: IpAddr, network: IpAddr, bits: u32) -> bool {
    let shared = match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    shared >= bits
}

/// `entry` is `*`, a range of addresses, or an address or a domain with all below it, and then perhaps a port.
fn exempts(entry: &str, url: &Url) -> bool {
    let ip = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    if let Some((network, bits)) = entry.split_once('/') {
        return matches!((ip(host), ip(network), bits.parse()), (Some(a), Some(b), Ok(bits)) if is_within(a, b, bits));
    }
    let name = match entry.rsplit_once(':').filter(|_| ip(entry).is_none()) {
        Some((name, port)) if port.parse().ok() == url.port_or_known_default() => name,
        Some(_) => return false,
        None => entry,
    };
    let domain = name.trim_start_matches('*').trim_matches('.');
    match ip(host) {
        _ if name == "*" => true,
        Some(address) => ip(name) == Some(address),
        None => {
            !domain.is_empty()
                && host
                    .strip_suffix(domain)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_exempts_its_domain_range_or_port_and_no_other() {
        let cases = [
            ("corp.test", "corp.test", "mycorp.test"),
            ("corp.test", "a.b.corp.test.", "corp.test.other"),
            (".corp.test", "a.corp.test", "test"),
            ("*.corp.test", "a.corp.test", "acorp.test"),
            ("corp.test:443", "a.corp.test", "a.corp.test:5000"),
            ("10.0.0.0/8", "10.1.2.3", "11.0.0.1"),
            ("10.0.0.1", "10.0.0.1:5000", "110.0.0.1"),
            ("fd00::/8", "[fd12::1]", "10.0.0.1"),
            ("fd00::1", "[fd00:0::1]", "[fd00::2]"),
            ("[fd00::1]:5000", "[fd00::1]:5000", "[fd00::1]"),
        ];
        let holds = |entry, host| exempts(entry, &format!("https://{host}/").parse().unwrap());
        for (entry, inside, outside) in cases {
            assert!(holds(entry, inside) && !holds(entry, outside), "{entry}");
            assert!(holds("*", outside) && !holds("", inside));
        }
    }
}
