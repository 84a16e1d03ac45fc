//! Which proxy a request goes through, by the variables that Go's and curl's clients read.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ureq::Proxy;
use url::Url;

use super::variable::variable;

/// Its name and value, in either case.
struct ProxyVariable {
    name: String,
    value: String,
}

/// The variable with this name in upper case, or else in lower case.
fn setting(name: &str) -> Option<ProxyVariable> {
    [name.to_uppercase(), name.to_lowercase()]
        .into_iter()
        .find_map(|name| variable(&name).map(|value| ProxyVariable { name, value }))
}

pub fn for_url(url: &Url) -> Result<Option<Proxy>> {
    let exempt = setting("no_proxy")
        .map(|no_proxy| no_proxy.value.to_lowercase())
        .unwrap_or_default();
    if exempt.split([',', ' ']).any(|entry| exempts(entry, url)) {
        return Ok(None);
    }
    let chosen = setting(&format!("{}_proxy", url.scheme())).or_else(|| setting("all_proxy"));
    let Some(ProxyVariable { name, value }) = chosen else {
        return Ok(None);
    };
    // The value may hold a login, so neither it nor the parser's error is shown.
    let proxy = Proxy::new(&value)
        .ok()
        .with_context(|| format!("{name} is not the URL of a proxy"))?;
    Ok(Some(proxy))
}

fn parse_address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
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
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    if let Some((network, bits)) = entry.split_once('/') {
        return match (parse_address(host), parse_address(network), bits.parse()) {
            (Some(address), Some(network), Ok(bits)) => is_within(address, network, bits),
            _ => false,
        };
    }
    let mut name = entry;
    // The colons of a bare IPv6 address announce no port.
    if parse_address(entry).is_none()
        && let Some((before, port)) = entry.rsplit_once(':')
    {
        if port.parse().ok() != url.port_or_known_default() {
            return false;
        }
        name = before;
    }
    if name == "*" {
        return true;
    }
    if let Some(address) = parse_address(host) {
        return parse_address(name) == Some(address);
    }
    let domain = name.trim_start_matches('*').trim_matches('.');
    !domain.is_empty()
        && host
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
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
