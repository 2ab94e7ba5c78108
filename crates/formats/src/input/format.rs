//! The format of a file, from its first bytes. A format that is not read is named, with the Python
//! that converts it.

use std::path::Path;

/// Enough to hold the signature of HDF5 after MATLAB's header, and the first names in an archive.
pub(super) const HEAD_BYTES: usize = 1024;

/// Where a zip archive names its first member.
const FIRST_NAME: usize = 30;

/// A format that some key takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Format {
    /// A table, or other text.
    #[display("text")]
    Text,
    /// A table of binary columns.
    #[display("a data frame")]
    Frame,
    /// One array, as NumPy saves it.
    #[display("a .npy file")]
    Npy,
    /// An archive of such arrays.
    #[display("a .npz archive of several arrays")]
    Npz,
    /// WAV audio.
    #[display("a WAV file")]
    Wav,
    /// FLAC audio.
    #[display("a FLAC file")]
    Flac,
}

/// A format that is not read.
#[derive(Debug, thiserror::Error)]
#[error("this is {name}, which is not read; convert it in Python with: {python}")]
pub(super) struct Foreign {
    name: &'static str,
    python: String,
}

const PANDAS: &str = "import pandas; pandas.READER(FILE).to_csv('table.csv', index=False)";
const MATLAB: &str =
    "import numpy, scipy.io; numpy.save('array.npy', scipy.io.loadmat(FILE)['NAME'])";
const MATLAB_HDF5: &str =
    "import h5py, numpy; numpy.save('array.npy', h5py.File(FILE)['NAME'][()].T)";
const HDF5: &str = "import h5py, numpy; numpy.savez('arrays.npz', \
    **{k: v[()] for k, v in h5py.File(FILE).items() if isinstance(v, h5py.Dataset)})";
const PICKLE: &str = "import numpy, pandas; numpy.save('array.npy', pandas.read_pickle(FILE)), \
    or .to_csv('table.csv') for a DataFrame. Unpickle only files that you trust";
const TORCH: &str =
    "import numpy, torch; numpy.save('array.npy', torch.load(FILE, weights_only=True).numpy())";
const R_DATA: &str =
    "import pyreadr; [*pyreadr.read_r(FILE).values()][0].to_csv('table.csv', index=False)";
const SQLITE: &str = "import pandas, sqlite3; \
    pandas.read_sql('select * from NAME', sqlite3.connect(FILE)).to_csv('table.csv', index=False)";
const JSON_LINES: &str =
    "import pandas; pandas.read_json(FILE, lines=True).to_csv('table.csv', index=False)";
const SOUND: &str =
    "import soundfile; soundfile.write('sound.wav', *soundfile.read(FILE), 'FLOAT')";

impl Format {
    /// Whether it has rows of named columns.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Text | Self::Frame)
    }

    /// The format of the file that starts with `head`. Its name decides only where the bytes cannot.
    pub(super) fn of(head: &[u8], file: &str) -> Result<Self, Foreign> {
        let path = Path::new(file);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let extension = extension.to_str().unwrap_or_default();
        let at = |offset: usize, signature: &[u8]| {
            head.get(offset..)
                .is_some_and(|rest| rest.starts_with(signature))
        };
        let holds = |name: &[u8]| head.windows(name.len()).any(|window| window == name);
        // A table may start with any letters, but holds no zero byte unless it is UTF-16.
        let starts = |signature: &[u8]| at(0, signature) && head.contains(&0);
        let zip = at(0, b"PK\x03\x04");
        let pandas = |reader| PANDAS.replace("READER", reader);
        let (name, python): (_, String) = match head {
            _ if at(0, b"\x93NUMPY") => return Ok(Self::Npy),
            _ if starts(b"RIFF") && at(8, b"WAVE") => return Ok(Self::Wav),
            _ if starts(b"fLaC") => return Ok(Self::Flac),
            _ if zip && at(FIRST_NAME, b"column_names.npy") => return Ok(Self::Frame),
            _ if zip && (extension == "npz" || holds(b".npy")) => return Ok(Self::Npz),
            _ if zip && holds(b"data.pkl") => ("a PyTorch file", TORCH.into()),
            _ if zip && (holds(b"xl/") || holds(b"[Content_Types]") || extension == "xlsx") => {
                ("an Excel workbook", pandas("read_excel"))
            }
            _ if zip && holds(b"opendocument") => {
                ("an OpenDocument spreadsheet", pandas("read_excel"))
            }
            _ if zip => ("a zip archive", pandas("read_csv")),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", pandas("read_excel")),
            _ if starts(b"PAR1") => ("a Parquet file", pandas("read_parquet")),
            _ if starts(b"ARROW1") || starts(b"FEA1") => {
                ("an Arrow or Feather file", pandas("read_feather"))
            }
            _ if starts(b"MATLAB 7.3") => ("a MATLAB .mat file", MATLAB_HDF5.into()),
            _ if starts(b"MATLAB") || extension == "mat" && head.contains(&0) => {
                ("a MATLAB .mat file", MATLAB.into())
            }
            _ if at(0, b"\x89HDF") || at(512, b"\x89HDF") => ("an HDF5 file", HDF5.into()),
            _ if starts(b"SQLite format") => ("an SQLite database", SQLITE.into()),
            _ if starts(b"<stata_dta>") => ("a Stata file", pandas("read_stata")),
            _ if matches!(extension, "rds" | "rda" | "rdata") => {
                ("a file of R's data", R_DATA.into())
            }
            [0x80, 2..=5, ..] => ("a Python pickle", PICKLE.into()),
            [0x1f, 0x8b, ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                ("a compressed file", pandas("read_csv"))
            }
            _ if at(0, b"BZh") && at(4, b"1AY&SY") => ("a compressed file", pandas("read_csv")),
            _ if starts(b"RF64") || starts(b"BW64") => ("an RF64 recording", SOUND.into()),
            _ if starts(b"RIFX") => ("a big-endian WAV file", SOUND.into()),
            _ if starts(b"riff") => ("a Wave64 recording", SOUND.into()),
            _ if starts(b"FORM") => ("an AIFF recording", SOUND.into()),
            _ if starts(b"OggS") => ("an Ogg recording", SOUND.into()),
            _ if starts(b"NIST_1A") || starts(b".snd") || starts(b"caff") => {
                ("a SPHERE, AU or CAF recording", SOUND.into())
            }
            _ if starts(b"ID3") && extension == "flac" => return Ok(Self::Flac),
            _ if starts(b"ID3") || extension == "mp3" => ("an MP3 recording", SOUND.into()),
            // A damaged file is best described by the reader of the format that its name claims.
            _ => match extension {
                "npy" => return Ok(Self::Npy),
                "npz" => return Ok(Self::Npz),
                "wav" => return Ok(Self::Wav),
                "flac" => return Ok(Self::Flac),
                "json" if at(0, b"{") || at(0, b"[") => ("a JSON file", pandas("read_json")),
                "jsonl" | "ndjson" if at(0, b"{") => ("a file of JSON lines", JSON_LINES.into()),
                _ => return Ok(Self::Text),
            },
        };
        let python = python.replace("FILE", &format!("{file:?}"));
        Err(Foreign { name, python })
    }
}
