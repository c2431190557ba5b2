//! Users' tables of metadata, and that no table is taken for captions unless it has some.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::data_type::{ByteArrayType, FloatType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use reelpack_dataset::id::Naming;
use reelpack_runtime::Result;
use reelpack_text::Source;
use reelpack_text::metadata::Table;

fn read(name: &str, content: &str, naming: Naming) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    Table::read(&path, naming)
}

/// As JSON, which shows the order of the columns too.
fn row(table: &Table, id: &str) -> String {
    serde_json::to_string(&table.get(id)).unwrap()
}

/// One row, in which each text is "a" and each number 7.09.
fn write_parquet(path: &Path, columns: &str, mark: Option<&str>) {
    let schema = parse_message_type(&format!("message schema {{ {columns} }}")).unwrap();
    let entries = mark.map(|key| vec![KeyValue::new(key.into(), None)]);
    let properties = WriterProperties::builder().set_key_value_metadata(entries).build();
    let file = fs::File::create(path).unwrap();
    let mut writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties)).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for declaration in columns.split_terminator(';') {
        let mut column = group.next_column().unwrap().unwrap();
        if declaration.contains("float") {
            column.typed::<FloatType>().write_batch(&[7.09], None, None).unwrap();
        } else {
            column.typed::<ByteArrayType>().write_batch(&["a".into()], Some(&[1]), Some(&[0])).unwrap();
        }
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();
}

#[test]
fn csv_columns_each_get_one_type() {
    let csv = ",ID,Label,views,score,zip,seen,License,note\n0,a,1,5,1,007,TRUE,cc-by,\n1,b,cat,-6,0.5,123,false,,x\n";
    let table = read("t.csv", csv, Naming::Name).unwrap();
    assert_eq!(row(&table, "a"), r#"{"label":"1","views":5,"score":1.0,"zip":"007","seen":true,"licence":"cc-by"}"#);
    assert_eq!(row(&table, "b"), r#"{"label":"cat","views":-6,"score":0.5,"zip":"123","seen":false,"note":"x"}"#);
    assert_eq!(row(&table, "c"), "null");
}

#[test]
fn a_spreadsheets_table_with_windows_paths_is_read() {
    let csv =
        "\u{feff}My clips;;\r\n\r\nid;File Name;score\r\n1;cats\\cafe\u{301}.MP4;1,5\r\n;;\r\n2;./dogs/b.v2.mkv;2\r\n";
    let by_name = read("t.csv", csv, Naming::Name).unwrap();
    assert_eq!(row(&by_name, "caf\u{e9}"), r#"{"id":1,"score":1.5}"#);
    let by_path = read("t.csv", csv, Naming::Path).unwrap();
    assert_eq!(Vec::from_iter(by_path.ids()), ["cats__cafe\u{301}", "dogs__b.v2"]);
}

#[test]
fn a_point_that_may_mark_thousands_stays_as_typed() {
    let table = read("t.csv", "id;views;score\na;1.200;1.200\nb;7;0.5\n", Naming::Name).unwrap();
    assert_eq!(row(&table, "a"), r#"{"views":"1.200","score":1.2}"#);
}

#[test]
fn json_lines_keep_their_types_and_may_repeat_a_row() {
    let lines = r#"{"video_id": 7, "tags": ["a"], "size": {"w": 4}, "code": "12", "gone": NaN}
        {"code": "12", "size": {"w": 4}, "tags": ["a"], "video_id": "7", "gone": null}"#;
    let table = read("t.jsonl", lines, Naming::Name).unwrap();
    assert_eq!(table.len(), 1);
    assert_eq!(row(&table, "7"), r#"{"tags":["a"],"size":{"w":4},"code":"12"}"#);
}

#[test]
fn parquet_keeps_lists_and_the_digits_of_floats() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write_parquet(&path, "required float score; optional binary vid (UTF8); repeated binary tags (UTF8);", None);
    assert_eq!(row(&Table::read(&path, Naming::Name).unwrap(), "a"), r#"{"score":7.09,"tags":["a"]}"#);
}

#[test]
fn a_missing_number_leaves_its_column_one_of_numbers() {
    let table = read("t.csv", "id,score,country\na,NaN,NA\nb,1.5,DE\n", Naming::Name).unwrap();
    assert_eq!(row(&table, "a"), r#"{"country":"NA"}"#);
    assert_eq!(row(&table, "b"), r#"{"score":1.5,"country":"DE"}"#);
}

#[test]
fn errors_name_the_file_the_place_and_the_cause() {
    for (name, content, expected) in [
        ("t.csv", "name,label\na,cat\n", "t.csv: has no column that names the video"),
        ("t.csv", "id,label\na,cat\na.mp4,dog\n", r#"line 3: an earlier row for the video "a" has another "label""#),
        ("t.csv", "id,label\n#NAME?,cat\n", "line 2: it names no video"),
        ("t.csv", "id,label\na,cat,dog\n", "line 2: it has 3 cells"),
        ("t.csv", "id,label\na,\"cat\nb,dog\n", "line 2: a quote is not closed"),
        ("t.csv", "id,license,Licence\na,x,y\n", r#"two columns are called "licence""#),
        ("t.jsonl", "{\"id\": \"a\"}\n{\"label\": 1}\n", "t.jsonl: line 2 has no column that names the video"),
        ("t.xlsx", "", "save it as .csv"),
    ] {
        let message = read(name, content, Naming::Name).err().expect(content).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn our_tables_and_tables_of_labels_among_videos_are_no_captions() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let find = || Source::find(&[PathBuf::from(folder.path())], &Default::default()).unwrap();
    let cue_columns = "optional binary id; required float start; required float end; optional binary text;";
    fs::write(path("a.mp4"), "").unwrap();
    fs::write(path("labels.csv"), "id,label\na,cat\n").unwrap();
    fs::write(path("labels.jsonl"), r#"{"id": "a", "label": "cat"}"#).unwrap();
    write_parquet(&path("labels.parquet"), "optional binary id; optional binary label;", None);
    write_parquet(&path("cues.parquet"), cue_columns, Some("reelpack"));
    assert!(find().is_none());

    write_parquet(&path("cues.parquet"), cue_columns, None);
    assert!(find().is_some());
}
