//! What a scan takes for videos and captions.

use std::fs;
use std::path::Path;

use reelpack_runtime::scan::{EXPORT_MARK, export_mark, scan};

fn create(folder: &Path, names: &[&str]) {
    for path in names.iter().map(|name| folder.join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
}

/// Each as `stem=path`.
fn found_in(folder: &Path) -> Vec<String> {
    let files = scan(&[folder.to_owned()], &["mp4", "webm", "jsonl"]).unwrap().files;
    files.iter().map(|file| format!("{}={}", file.stem().escape_ascii(), file.relative_path().display())).collect()
}

#[test]
fn a_download_is_one_video_whatever_it_left_behind() {
    let folder = tempfile::tempdir().unwrap();
    create(folder.path(), &["a.mp4", "a.f137.mp4", "a.f251.webm", "a.temp.mp4"]);
    create(folder.path(), &["b.f248.webm", "b.f251-drc.webm", "b.temp.webm", "c.fhls-720p.mp4"]);
    assert_eq!(found_in(folder.path()), ["a=a.mp4", "b=b.f248.webm", "c=c.fhls-720p.mp4"]);
}

#[test]
fn users_own_names_are_no_leftovers() {
    let folder = tempfile::tempdir().unwrap();
    create(folder.path(), &["a.f200.mp4", "a.f201.mp4", "b.mp4", "b.f1.mp4", "room.temp.mp4"]);
    let expected = ["a.f200=a.f200.mp4", "a.f201=a.f201.mp4", "b=b.mp4", "b.f1=b.f1.mp4", "room.temp=room.temp.mp4"];
    assert_eq!(found_in(folder.path()), expected);
}

#[test]
fn exports_are_passed_over_unless_their_clips_are_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    create(root, &["a.mp4", "train.jsonl", "out/clips/a_0.mp4", "out/b_0.mp4", "out/own.mp4"]);
    mark_export(root, &[root.join("train.jsonl")]);
    mark_export(&root.join("out"), &[root.join("out/clips/a_0.mp4")]);
    mark_export(&root.join("out"), &[root.join("out/b_0.mp4")]);
    assert_eq!(found_in(root), ["a=a.mp4", "own=out/own.mp4"]);
    assert_eq!(found_in(&root.join("out")), ["a_0=clips/a_0.mp4", "b_0=b_0.mp4", "own=own.mp4"]);
}

fn mark_export(folder: &std::path::Path, files: &[std::path::PathBuf]) {
    std::fs::write(folder.join(EXPORT_MARK), export_mark(folder, files)).unwrap();
}
