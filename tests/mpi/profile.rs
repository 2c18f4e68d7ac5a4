//! `mpirun --profile`.

use ferry_tests::{Job, Program, Transport, scratch};

#[test]
fn the_page_has_the_traffic_transports_sizes_and_times() {
    for transport in [Transport::SHM, Transport::TCP] {
        let page = page(pattern(4).over(transport));
        for (pair, sent) in [("1 to 2", "2 KiB in 2"), ("3 to 0", "4 KiB in 4")] {
            assert!(
                page.contains(&format!("<title>{pair}: {sent} messages over {}<", transport.name)),
                "{page}"
            );
        }
        assert!(!page.contains("<title>2 to 1:"), "{page}");
        assert!(page.contains("<td>1 KiB to under 2 KiB<td>10<td>10 KiB"), "{page}");
        let share = |rank: u32| {
            let row = page.split_once(&format!("<tr><td>{rank}<td class=name>")).unwrap().1;
            row.split_once('%').unwrap().0.rsplit_once('>').unwrap().1.parse::<u32>().unwrap()
        };
        assert!(share(0) < share(1), "rank 0 keeps the others waiting\n{page}");
    }
}

#[test]
fn the_page_has_each_function_and_site_and_tells_heavy_pairs_apart() {
    let page = page(Program::new("check/sites.c").job(4));
    let rows = |name: &str| {
        let rows = page.split("<tr><td class=name>").filter(|row| row.starts_with(name));
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.split("<td>"))))
    };
    let barriers = rows("MPI_Barrier");
    assert_eq!(Vec::from_iter(barriers.iter().map(|row| row[1])), ["24", "4", "20"], "{page}");
    assert!(barriers[1][0].ends_with("sites.c:10") && !barriers[1][3].ends_with("rank 0"), "{page}");
    let sampled: u32 = rows("MPI_Comm_test_inter<")[0][1].trim_start_matches('≈').parse().unwrap();
    assert!((180_000..220_000).contains(&sampled), "{sampled}");

    let lightness = |pair: &str| {
        let before = page.split_once(&format!("%)'><title>{pair}")).unwrap().0;
        before.rsplit_once(',').unwrap().1.parse::<u32>().unwrap()
    };
    assert!(lightness("0 to 2: 20 MiB") > lightness("0 to 1: 116 MiB") + 30, "{page}");
}

#[test]
fn names_stay_text_and_nothing_is_loaded() {
    let page = page(pattern(2).arg("<img src=x>"));
    assert!(page.contains("&#60;script&#62;alert(&#39;&#38;&#39;)&#60;/script&#62;<td>3<td>3 KiB"), "{page}");
    assert!(page.contains("&#60;img src=x&#62;"), "{page}");
    assert!(!["<script", "<img", "<link", "url("].iter().any(|markup| page.contains(markup)), "{page}");
}

#[test]
fn a_bad_path_is_refused_at_once_and_a_failed_job_keeps_the_old_page() {
    let folder = scratch();
    let (old, missing) = (folder.path().join("old.html"), folder.path().join("missing/new.html"));
    let refusal = Job::new("echo", 1).flags(["--profile"]).flags([missing]).arg("ran").fails();
    assert!(refusal.stderr_has("--profile: cannot write").stdout.is_empty());
    std::fs::write(&old, "old").unwrap();
    Job::new("false", 1).flags(["--profile"]).flags([&old]).fails().stderr_has("did not write");
    assert_eq!(std::fs::read_to_string(old).unwrap(), "old");
}

fn pattern(ranks: usize) -> Job {
    Program::new("check/traffic.c").job(ranks).arg("pattern")
}

fn page(job: Job) -> String {
    let folder = scratch();
    let path = folder.path().join("profile.html");
    job.flags(["--profile"]).flags([&path]).passes().stderr_has("wrote the profile");
    std::fs::read_to_string(path).unwrap()
}
