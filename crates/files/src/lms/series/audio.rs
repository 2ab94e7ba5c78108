//! Series as the channels of a WAV or FLAC file.
//!
//! A player's decoder skips what is damaged and stops where a file does. So what comes back is
//! checked against the file's header and checksums.

use std::io::{self, Cursor, Read};

use surestep_formats::{Error, Format, Input, Place, WrongEntry};
use symphonia::core::audio::GenericAudioBufferRef;
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as DecodeError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSourceStream, ReadOnlySource};

use super::columns::{Choice, Series, numbered};
use crate::limits;

/// The first bytes of a WAV file, among which the description of its samples is sought.
const HEAD_BYTES: u64 = 1 << 16;

/// A program that writes WAV to a pipe cannot go back to fill in the length. It leaves one near 2^31
/// or 2^32 bytes.
const LEAST_UNKNOWN_LENGTH: f64 = 0x7ff0_0000 as f64;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Decoder(#[from] DecodeError),
    #[error("{0}")]
    Read(#[from] io::Error),
    #[error("it has no audio")]
    NoAudio,
    #[error("its header says {declared} samples, and it holds {found}")]
    Length { declared: u64, found: usize },
    #[error("more follows the {0} samples that its header counts")]
    Surplus(usize),
    #[error("samples are lost after the first {0}")]
    Lost(usize),
    #[error("its samples do not match their checksum")]
    Checksum,
    #[error("its header disagrees with itself on the size of a sample")]
    SampleSize,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "this is not a whole {format} file of a kind that is read ({fault}); if it plays, convert it in Python with: \
     import soundfile; soundfile.write('sound.wav', *soundfile.read({file:?}), 'FLOAT')"
)]
struct Unreadable {
    format: &'static str,
    fault: Fault,
    file: String,
}

pub(super) fn read(file: Input, choice: &Choice<'_>) -> Result<Vec<Series>, Error> {
    let place = file.place();
    let format = match file.format {
        Format::Wav => "WAV",
        _ => "FLAC",
    };
    let unreadable = |fault| {
        place.error(Unreadable {
            format,
            fault,
            file: place.file.clone(),
        })
    };
    let mut audio = Audio::open(file).map_err(unreadable)?;
    let indices = choice.indices(audio.channels, "channel")?;
    let mut found = numbered(&place.file, &indices);
    let mut block = Vec::new();
    while audio.next_block(&mut block).map_err(unreadable)? {
        limits::SAMPLES.check(audio.frames, || place.clone())?;
        limits::ENTRIES.check(audio.frames * indices.len(), || place.clone())?;
        for (series, &index) in found.iter_mut().zip(&indices) {
            let channel = block.get(index).into_iter().flatten();
            series.samples.extend(channel);
        }
    }
    let mut notes = vec![audio.scale_note()];
    if audio.declared_frames().is_none() {
        notes.push(format!(
            "{} does not state its length, as when it is written to a pipe. It is read to its end.",
            place.file
        ));
    }
    let sample_rate = audio.decoder.codec_params().sample_rate;
    for (series, &channel) in found.iter_mut().zip(&indices) {
        check_finite(&series.samples, channel, &place)?;
        series.sample_rate = sample_rate.filter(|&rate| rate > 0);
        series.notes.clone_from(&notes);
    }
    audio.finish().map_err(unreadable)?;
    Ok(found)
}

fn check_finite(samples: &[f64], channel: usize, place: &Place) -> Result<(), Error> {
    let Some(at) = samples.iter().position(|sample| !sample.is_finite()) else {
        return Ok(());
    };
    Err(place.error(WrongEntry {
        index: vec![at, channel],
        expected: "a finite sample",
        value: samples[at],
    }))
}

/// A file that is being decoded. A frame is one sample of each channel.
struct Audio {
    format: Format,
    reader: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    channels: usize,
    header_frames: Option<u64>,
    /// The frames so far, and the bytes that they came from.
    frames: usize,
    bytes: usize,
}

impl Audio {
    fn open(mut file: Input) -> Result<Self, Fault> {
        let mut head = Vec::new();
        (&mut file.bytes).take(HEAD_BYTES).read_to_end(&mut head)?;
        if file.format == Format::Wav && has_wrong_frame_size(&head) {
            return Err(Fault::SampleSize);
        }
        let source = ReadOnlySource::new(Cursor::new(head).chain(file.bytes));
        let stream = MediaSourceStream::new(Box::new(source), Default::default());
        let probe = symphonia::default::get_probe();
        let reader = probe.probe(&Hint::new(), stream, Default::default(), Default::default())?;
        let track = reader
            .default_track(TrackType::Audio)
            .ok_or(Fault::NoAudio)?;
        let parameters = track.codec_params.as_ref().and_then(|all| all.audio());
        let parameters = parameters.ok_or(Fault::NoAudio)?;
        let options = AudioDecoderOptions::default().verify(true);
        Ok(Self {
            format: file.format,
            decoder: symphonia::default::get_codecs().make_audio_decoder(parameters, &options)?,
            channels: parameters.channels.as_ref().ok_or(Fault::NoAudio)?.count(),
            header_frames: track.num_frames,
            frames: 0,
            bytes: 0,
            reader,
        })
    }

    /// Decodes the next samples of each channel into `block`, and says whether there were any.
    fn next_block(&mut self, block: &mut Vec<Vec<f64>>) -> Result<bool, Fault> {
        let packet = match self.reader.next_packet() {
            Err(DecodeError::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                None
            }
            other => other?,
        };
        let Some(packet) = packet.filter(|packet| !packet.data.is_empty()) else {
            return Ok(false);
        };
        if packet.pts.get() != self.frames as i64 {
            return Err(Fault::Lost(self.frames));
        }
        let decoded = self.decoder.decode(&packet)?;
        decoded.copy_to_vecs_planar(block);
        self.frames += decoded.frames();
        self.bytes += packet.data.len();
        Ok(true)
    }

    /// The length in the header, unless it stands for one that was not known.
    fn declared_frames(&self) -> Option<u64> {
        let frame_bytes = self.bytes as f64 / self.frames.max(1) as f64;
        self.header_frames.filter(|&frames| {
            self.format == Format::Flac || frames as f64 * frame_bytes < LEAST_UNKNOWN_LENGTH
        })
    }

    fn scale_note(&self) -> String {
        let bits = self.decoder.codec_params().bits_per_sample;
        let scale = match (self.decoder.last_decoded(), bits) {
            (GenericAudioBufferRef::F32(_) | GenericAudioBufferRef::F64(_), _) => {
                "The samples are floats, whose full scale is [−1, 1]".to_owned()
            }
            (_, Some(bits @ 1..)) => format!(
                "The {bits}-bit samples are divided by {}, to lie in [−1, 1]",
                1u64 << (bits - 1)
            ),
            _ => "The samples are scaled to lie in [−1, 1]".to_owned(),
        };
        format!("{scale}. Steps apply at that scale.")
    }

    /// Checks that all the samples were read, and reads the file to its end.
    fn finish(mut self) -> Result<(), Fault> {
        let found = self.frames;
        if let Some(declared) = self.declared_frames()
            && declared != found as u64
        {
            return Err(Fault::Length { declared, found });
        }
        if self.decoder.finalize().verify_ok == Some(false) {
            return Err(Fault::Checksum);
        }
        let mut rest = self.reader.into_inner();
        let mut after = Vec::new();
        rest.by_ref().take(64).read_to_end(&mut after)?;
        io::copy(&mut rest, &mut io::sink())?;
        // Padding may follow the samples, and then tags, whose names are letters or digits.
        let tag = after.get(self.bytes % 2..).unwrap_or_default();
        let is_in_name = |&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_tag = tag.iter().take(3).all(is_in_name);
        if self.format == Format::Wav && !is_tag && after.iter().any(|&byte| byte != 0) {
            return Err(Fault::Surplus(found));
        }
        Ok(())
    }
}

/// Whether a WAV file of plain samples states a size of frame other than its channels and bits
/// give. The decoder would go by the bits, and return noise.
fn has_wrong_frame_size(head: &[u8]) -> bool {
    let is_format = |chunk: &&[u8]| chunk.starts_with(b"fmt ") && chunk[6..8] == [0, 0];
    let Some(chunk) = head.windows(24).find(is_format) else {
        return false;
    };
    let field = |at: usize| u32::from(u16::from_le_bytes([chunk[at], chunk[at + 1]]));
    let [encoding, channels, frame_bytes, bits] = [8, 10, 20, 22].map(field);
    // Integers, floats, A-law, µ-law, and any of these in the extensible form.
    matches!(encoding, 1 | 3 | 6 | 7 | 0xfffe) && 8 * frame_bytes != channels * bits
}
