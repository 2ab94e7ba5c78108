//! WAV and FLAC files, whole and damaged.

use std::fs;
use std::path::Path;

use crate::folder::{Folder, assert_close, assert_note, problem, theta_star, wav};
use crate::series::samples;

pub fn stored(name: &str) -> Vec<u8> {
    fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("data/audio")
            .join(name),
    )
    .unwrap()
}

/// The first channel as both the input and the desired output. The name does not tell the format.
pub fn sound(bytes: impl AsRef<[u8]>) -> Folder {
    problem("[lms]\nseries = 'sound'\ninput = 0\ndesired = 0\ntaps = 1").with("sound", bytes)
}

fn ramp(count: u32) -> Vec<f64> {
    (0..count)
        .map(|n| (f64::from(n % 50) - 25.0) / 32.0)
        .collect()
}

fn ramp_in_16_bits(count: u32) -> Vec<u8> {
    wav(
        1,
        16,
        false,
        &ramp(count).iter().map(|x| 32768.0 * x).collect::<Vec<_>>(),
    )
}

/// The same file with another length for its samples, and one to match for the whole.
fn with_length(mut bytes: Vec<u8>, length: u32) -> Vec<u8> {
    bytes[4..8].copy_from_slice(&length.saturating_add(36).to_le_bytes());
    bytes[40..44].copy_from_slice(&length.to_le_bytes());
    bytes
}

#[test]
fn every_encoding_gives_the_same_samples() {
    let scaled = |bits: u16| {
        ramp(99)
            .iter()
            .map(|x| x * 2f64.powi(i32::from(bits) - 1))
            .collect::<Vec<_>>()
    };
    let integers = [8, 16, 24, 32].map(|bits| wav(1, bits, false, &scaled(bits)));
    let floats = [32, 64].map(|bits| wav(1, bits, true, &ramp(99)));
    for bytes in integers.iter().chain(&floats) {
        assert_eq!(samples(&sound(bytes).load()).1, ramp(99));
    }
    for (name, count) in [
        ("extensible.wav", 100),
        ("stereo.flac", 100),
        ("three-frames.flac", 3000),
    ] {
        assert_eq!(
            samples(&sound(stored(name)).load()).1,
            ramp(count),
            "{name}"
        );
    }
    // Eight bits of a logarithmic law are within a 32nd of the full scale.
    for name in ["mu-law.wav", "a-law.wav"] {
        assert_close(&samples(&sound(stored(name)).load()).1, &ramp(100), 0.032);
    }
}

/// The weights are those of least squares on the samples that libsndfile reads.
#[test]
fn padded_samples_and_a_pipe_give_the_same_signal() {
    let load = |name| {
        problem("[lms]\nseries = 's.wav'\ntaps = 2")
            .with("s.wav", stored(name))
            .load()
    };
    let padded = load("24-in-32.wav");
    let piped = load("from-a-pipe.wav");
    assert_close(theta_star(&padded), &[0.896600, -0.013160], 1e-6);
    assert_close(theta_star(&piped), &[0.896580, -0.013143], 1e-6);
    assert_close(&samples(&padded).1, &samples(&piped).1, 1.0 / 32768.0);
    assert_note(&padded, "24-bit samples are divided by 8388608");
}

/// These are the lengths that ffmpeg, SoX, arecord and GStreamer leave.
#[test]
fn a_length_that_was_not_known_is_read_to_the_end() {
    for length in [u32::MAX, 0x7fff_f000, 0x8000_0000, 0x7fff_0000] {
        for count in [1152, 3000] {
            let problem = sound(with_length(ramp_in_16_bits(count), length)).load();
            assert_eq!(samples(&problem).1, ramp(count));
            assert_note(&problem, "does not state its length");
        }
    }
}

#[test]
fn a_wrong_length_is_refused() {
    let whole = ramp_in_16_bits(3000);
    for end in [44, 45, 44 + 2 * 1152, whole.len() - 1] {
        sound(&whole[..end]).refuses("sound", "its header says 3000 samples");
    }
    for length in [0, 2000] {
        sound(with_length(whole.clone(), length)).refuses("sound", "more follows");
    }
}

#[test]
fn tags_after_the_samples_are_not_samples() {
    for tag in [&b"LIST\x04\0\0\0INFO"[..], b"ID3\x03\0\0\0\0\0\0", &[0; 9]] {
        assert_eq!(
            samples(&sound([&ramp_in_16_bits(70)[..], tag].concat()).load()).1,
            ramp(70)
        );
    }
}

#[test]
fn an_encoding_that_is_not_read_gets_the_line_that_converts_it() {
    // 24 bits in frames of four bytes, which only the extensible header can describe.
    let mut unclear = wav(1, 32, false, &[1 << 20; 30]);
    unclear[34] = 24;
    for bytes in [stored("adpcm.wav"), unclear] {
        sound(bytes).refuses("sound", "soundfile.write");
    }
}

#[test]
fn no_cut_or_changed_byte_of_a_flac_file_changes_its_samples() {
    let whole = stored("three-frames.flac");
    for at in (8..whole.len()).step_by(7) {
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        if let Ok(problem) = sound(changed).try_load() {
            assert_eq!(samples(&problem).1, ramp(3000), "{at}");
        }
        assert!(sound(&whole[..at]).try_load().is_err(), "{at}");
    }
}

#[test]
fn two_files_need_one_sample_rate() {
    let folder = problem("[lms]\ninput = 'far.flac'\ndesired = 'mic.wav'\ntaps = 1")
        .with("far.flac", stored("three-frames.flac"));
    let folder = folder.with("mic.wav", ramp_in_16_bits(3000));
    assert_close(theta_star(&folder.load()), &[1.0], 1e-14);
    let mut faster = ramp_in_16_bits(3000);
    faster[24..28].copy_from_slice(&16000u32.to_le_bytes());
    folder
        .with("mic.wav", faster)
        .refuses("mic.wav", "is 16000 Hz, and that of far.flac is 8000 Hz");
}

#[test]
fn a_channel_of_a_file_of_its_own_must_be_chosen() {
    let folder = |desired: &str| {
        let keys = format!("[lms]\ninput = 'far.wav'\ndesired = {desired}\ntaps = 1");
        problem(&keys)
            .with("far.wav", ramp_in_16_bits(100))
            .with("mic.flac", stored("stereo.flac"))
    };
    folder("'mic.flac'").refuses("problem.toml:3", "{ file = \"mic.flac\", column = … }");
    assert_close(
        theta_star(&folder("{ file = 'mic.flac', channel = 'right' }").load()),
        &[-1.0],
        1e-14,
    );
}

#[test]
fn too_many_samples_are_refused() {
    let silence = [wav(1, 8, false, &[0; 0]), vec![128; 10_000_001]].concat();
    sound(with_length(silence, 10_000_001)).refuses("sound", "past the limit of 10000000");
}
