//! Seeded junk for each parser and decoder. What one accepts must mean the same when written out again.

use ferry_core::Param;
use ferry_core::convertor::TypeMap;
use ferry_core::net::Endpoint;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Filter, modex, param_file, params};

/// Mostly small bytes, so that lengths and tags are often valid.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![6 => Just(0), 3 => 0..9_u8, 1 => any::<u8>()], 0..64)
}

/// Small numbers, elements' descriptions, and values at which arithmetic overflows.
fn words() -> impl Strategy<Value = Vec<u64>> {
    let edges = prop::sample::select(vec![u64::MAX, 1 << 63, (1 << 63) - 1, 1 << 62, 1 << 32]);
    vec(prop_oneof![6 => 0..3_u64, 1 => Just(0x0404_0100), 1 => edges, 1 => any::<u64>()], 0..16)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 4000, ..ProptestConfig::default() })]

    #[test]
    fn modex_entries(bytes in bytes()) {
        if let Some(decoded) = modex::decode::<modex::ModexEntry>(&bytes) {
            prop_assert_eq!(modex::decode(&modex::encode(&decoded)), Some(decoded));
        }
    }

    #[test]
    fn endpoints(version in 4..7_u8, rest in bytes()) {
        let bytes = [vec![version], rest].concat();
        prop_assert!(Endpoint::decode(&bytes).is_none_or(|endpoints| Endpoint::encode(&endpoints) == bytes));
    }

    #[test]
    fn type_maps(rest in words()) {
        let words = [8, 0, 0x0404_0100].into_iter().chain(rest);
        if let Ok(map) = TypeMap::decode(&Vec::from_iter(words.flat_map(u64::to_le_bytes))) {
            let mut bytes = Vec::new();
            map.encode(&mut bytes);
            prop_assert_eq!(TypeMap::decode(&bytes).unwrap().footprint().size, map.footprint().size);
        }
    }

    #[test]
    fn parameter_files(text in "([aB_é]{0,2}[ \t]?=?[ \t\"'#=é\u{feff}x]{0,5}\r?\n?){0,3}") {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        for (number, name, value) in param_file::read(file.path()).unwrap_or_default() {
            let line = crate::text_file::lines(text.as_bytes()).nth(number - 1).unwrap().1.unwrap();
            prop_assert!(line.contains(&name) && line.contains(&value));
        }
    }

    #[test]
    fn values(text in "[-+ ]?[0-9]{0,20} ?[kKmgGbiİé]{0,3}") {
        for param in [Param::size(c"a", c"0", c""), Param::integer(c"a", c"0", c"").within(-5, 5)] {
            if let Ok((_, number)) = params::parse(&param, &text) {
                prop_assert!((param.min..=param.max).contains(&number));
            }
        }
    }

    #[test]
    fn lists_of_components(text in "[ ,^aBİ\t]{0,8}") {
        if let Ok(filter) = Filter::parse(&text) {
            prop_assert!(filter.included().iter().all(|name| !name.is_empty() && !name.contains([',', '^'])));
        }
    }
}
