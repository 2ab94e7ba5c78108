//! Formats that are not read are named, with the Python that converts them.

use crate::folder::{TABULAR, npy, problem};

#[test]
fn every_key_names_a_format_that_is_not_read() {
    let after_header = [&[0; 502][..], b"\x89HDF\r\n\x1a\n"].concat();
    let matlab = [b"MATLAB 7.3", &after_header[..]].concat();
    let formats: [(&[u8], _, _); 13] = [
        (b"PAR1\x15\x04\x15\x00", "Parquet", "read_parquet"),
        (b"ARROW1\0\0", "Feather", "read_feather"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5", "h5py"),
        (b"MATLAB 5.0 MAT-file\0\x01IM", ".mat", "loadmat"),
        (&matlab, ".mat", "h5py"),
        (b"RF64\xff\xff\xff\xffWAVEds64\x1c\0", "RF64", "soundfile"),
        (b"OggS\0\x02", "Ogg", "soundfile"),
        (
            b"PK\x03\x04\x14\0[Content_Types].xml",
            "Excel",
            "read_excel",
        ),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel", "read_excel"),
        (b"PK\x03\x04\0\0model/data.pkl", "PyTorch", "torch.load"),
        (b"\x80\x04\x95\x10\0", "pickle", "read_pickle"),
        (b"\x1f\x8b\x08\0", "compressed", "read_csv"),
        (b"SQLite format 3\0", "SQLite", "read_sql"),
    ];
    for keys in [
        "[td]\ntransitions = 'data'\nfeatures = 'tabular'\ndiscount = 0.5",
        "[td]\nlog = 'data'\nfeatures = 'tabular'\ndiscount = 0.5",
        "[td]\ntransitions = [[1]]\nreward = 1\nfeatures = 'data'\ndiscount = 0.5",
        "[lms]\nseries = 'data'\ntaps = 1",
        "[lsa]\ntransition = 'data'\na = [1]\nb = [1]",
    ] {
        for (bytes, name, python) in formats {
            let folder = problem(keys).with("data", bytes);
            folder.refuses("data", name);
            folder.refuses("data", python);
        }
    }
}

#[test]
fn a_table_may_start_with_the_letters_of_a_signature() {
    for title in ["PAR1", "FORM 7", "MATLAB export", "ID3", "RF64", "BZh"] {
        let text = format!("{title}\nfrom,to,probability,reward\na,a,1,1");
        assert_eq!(problem(TABULAR).with("t.csv", text).load().labels, ["a"]);
    }
}

#[test]
fn a_format_that_another_key_takes_is_named_too() {
    problem(TABULAR)
        .with("t.csv", b"RIFF\0\0\0\0WAVE")
        .refuses("t.csv", "this is a WAV file");
    problem("")
        .with("problem.toml", npy("|u1", false, "1,", [1]))
        .refuses("problem.toml", "a .npy file");
}
