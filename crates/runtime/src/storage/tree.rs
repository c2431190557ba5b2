//! Finds the folders in a flat list of names, as archives and S3 have them.

/// One name in a folder.
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// What lies directly in `folder`, which is empty for the top. `files` are sorted by name.
pub fn entries<T>(files: &[T], name_of: impl Fn(&T) -> &str, folder: &str) -> Vec<Entry> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let mut rest = &files[files.partition_point(|file| name_of(file) < prefix.as_str())..];
    let mut entries = Vec::new();
    while let Some(path) = rest.first().map(&name_of)
        && let Some(below) = path.strip_prefix(&prefix)
    {
        let name = below.split('/').next().unwrap_or_default();
        let is_folder = name.len() < below.len();
        let mut count = 1;
        if is_folder {
            let subfolder = &path[..=prefix.len() + name.len()];
            count = rest.partition_point(|file| name_of(file).starts_with(subfolder));
        }
        entries.push(Entry { name: name.to_owned(), is_folder });
        rest = &rest[count..];
    }
    entries
}
