//! Seeded junk for the parsers of what users type.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::hosts::{self, Entry, Pool};
use crate::plan::MAX_RANKS;

const HOSTS: &str =
    "([-+^nea@\\[\\]:.1é]{0,6}([ \t,]{0,2}(slots|max_slots|user|#)? ?[=:]?[-019a]{0,3}){0,2}\r?\n?){0,3}";

/// Whether the name is safe on a launch agent's command line, and the slots are possible.
fn is_sound(entry: &Entry) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@".contains(c);
    !entry.name.is_empty()
        && !entry.name.starts_with('-')
        && entry.name.chars().all(is_plain)
        && entry.slots.is_none_or(|slots| slots <= MAX_RANKS)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn host_lists_and_files(text in HOSTS) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let pool = Pool::new(vec![Entry::new("a", None).unwrap()]);
        for entries in [hosts::parse_list(&text, &pool, false, &mut Default::default()), hosts::read_file(file.path(), &pool)].into_iter().flatten() {
            prop_assert!(!entries.is_empty() && entries.iter().all(is_sound), "{entries:?}");
        }
    }
}
