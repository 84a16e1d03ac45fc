//! Seeded streams, sound and damaged, compared with zlib-rs at several sizes of chunk.

use std::io::Write;

use flate2::write::{DeflateEncoder, GzEncoder};
use flate2::{Compression, GzBuilder};

use super::*;

fn inflate(stream: &[u8], format: Framing, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::thread::scope(|scope| {
        Inflate::in_chunks(scope, stream, format, size)?.read_to_end(&mut bytes)
    })?;
    Ok(bytes)
}

fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Noise, skewed bytes that get long codes, runs, and repeats from near and far.
fn content(dice: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0];
    while bytes.len() < length {
        let count = 1 << dice.usize(..13);
        match dice.u8(..5) {
            0 => bytes.extend((0..count).map(|_| dice.u8(..))),
            1 => bytes.extend((0..count).map(|_| dice.u32(..).trailing_zeros() as u8)),
            2 => bytes.resize(bytes.len() + count, dice.u8(..)),
            _ => {
                for _ in 0..count / 64 {
                    add_repeat(dice, &mut bytes);
                }
            }
        }
    }
    bytes
}

fn add_repeat(dice: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
    let reach = 1 << dice.usize(..16);
    let distance = dice.usize(1..=bytes.len().min(reach));
    for _ in 0..dice.usize(3..70) {
        bytes.push(bytes[bytes.len() - distance]);
    }
}

/// With flushes, which end blocks and add empty ones.
fn deflate(dice: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(dice.u32(..10)));
    for piece in bytes.chunks(100 << dice.usize(..12)) {
        encoder
            .write_all(piece)
            .and_then(|()| encoder.flush())
            .unwrap();
    }
    encoder.finish().unwrap()
}

fn packed(bits: &str) -> Vec<u8> {
    bits.as_bytes()
        .chunks(8)
        .map(|bits| {
            bits.iter()
                .rev()
                .fold(0, |byte, bit| byte << 1 | (bit - b'0'))
        })
        .collect()
}

fn field(value: usize, width: usize) -> String {
    (0..width)
        .map(|bit| if value >> bit & 1 == 1 { '1' } else { '0' })
        .collect()
}

/// A complete code of any shape for the symbols `used`, each as its bits. The other symbols' are empty.
fn any_code(dice: &mut fastrand::Rng, symbols: usize, used: &[usize]) -> Vec<String> {
    let mut lengths = vec![0];
    while lengths.len() < used.len() {
        let leaf = dice.usize(..lengths.len());
        if lengths[leaf] < 15 {
            lengths[leaf] += 1;
            lengths.push(lengths[leaf]);
        }
    }
    dice.shuffle(&mut lengths);
    let mut leaves: Vec<(usize, usize)> = lengths.into_iter().zip(used.iter().copied()).collect();
    leaves.sort();
    let mut codes = vec![String::new(); symbols];
    let mut next = 0;
    for (length, symbol) in leaves {
        codes[symbol] = format!("{:0length$b}", next >> (15 - length));
        next += 1 << (15 - length);
    }
    codes
}

#[test]
fn codes_that_no_encoder_would_choose_give_what_they_do_in_zlib() {
    for seed in 0..60 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let used: Vec<_> = (256 - dice.usize(..40)..dice.usize(258..=286)).collect();
        let literals = any_code(dice, 286, &used);
        let nearest = dice.usize(..29);
        let distances = any_code(dice, 30, &Vec::from_iter(nearest..30));
        // A final dynamic block, whose header gives each length from 0 to 15 a code of four bits.
        let mut bits = "101".to_owned()
            + &field(29, 5)
            + &field(29, 5)
            + "1111"
            + &"000".repeat(3)
            + &"001".repeat(16);
        bits.extend(
            literals
                .iter()
                .chain(&distances)
                .map(|code| format!("{:04b}", code.len())),
        );
        for _ in 0..2000 {
            let symbol = used[dice.usize(..used.len())];
            let distance = dice.usize(nearest..30);
            if symbol != 256 {
                bits += &literals[symbol];
            }
            if symbol > 256 {
                bits += &field(dice.usize(..), symbol.saturating_sub(261) / 4 % 6);
                bits += &(distances[distance].clone()
                    + &field(dice.usize(..), (distance / 2).saturating_sub(1)));
            }
        }
        // A stored block comes first, for the farthest match to reach.
        let mut stream = vec![0, 0x00, 0x80, 0xff, 0x7f];
        stream.extend(
            (0..0x8000)
                .map(|_| dice.u8(..))
                .chain(packed(&(bits + &literals[256]))),
        );
        let mut theirs = Vec::new();
        flate2::bufread::DeflateDecoder::new(&stream[..])
            .read_to_end(&mut theirs)
            .unwrap();
        for size in [dice.usize(50..2000), CHUNK] {
            assert!(
                inflate(&stream, Framing::Deflate, size).unwrap() == theirs,
                "seed {seed}, chunks of {size}"
            );
        }
    }
}

#[test]
fn a_sound_stream_gives_its_bytes_wherever_it_is_cut_into_chunks() {
    for seed in 0..30 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let bytes = content(dice, 600 << (seed % 11));
        let stream = deflate(dice, &bytes);
        for size in [dice.usize(50..2000), dice.usize(2000..60_000), CHUNK] {
            assert!(
                inflate(&stream, Framing::Deflate, size).unwrap() == bytes,
                "seed {seed}, chunks of {size}"
            );
        }
    }
}

#[test]
fn a_damaged_stream_fares_as_it_does_in_zlib() {
    let mut refused = 0;
    for seed in 0..400 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let bytes = content(dice, 3000);
        let mut stream = deflate(dice, &bytes);
        let at = dice.usize(
            ..stream
                .len()
                .min(if seed % 2 == 0 { 80 } else { usize::MAX }),
        );
        if seed % 5 == 0 {
            stream.truncate(at)
        } else {
            stream[at] ^= 1 << dice.u8(..8)
        }
        let mut theirs = Vec::new();
        let is_sound = flate2::bufread::DeflateDecoder::new(&stream[..])
            .read_to_end(&mut theirs)
            .is_ok();
        let ours = inflate(&stream, Framing::Deflate, dice.usize(100..3000)).ok();
        assert!(
            ours == (is_sound && !stream.is_empty()).then_some(theirs),
            "seed {seed}"
        );
        refused += usize::from(ours.is_none());
    }
    assert!((100..390).contains(&refused), "{refused}");
}

#[test]
fn workers_find_the_blocks_that_the_reader_comes_to() {
    let dice = &mut fastrand::Rng::with_seed(1);
    let stream = gzip(&content(dice, 3 << 20), 3);
    let mut chunks = 0;
    let mut joined = 0;
    std::thread::scope(|scope| {
        let mut reader = Inflate::in_chunks(scope, &stream[..], Framing::Gzip, 128 << 10).unwrap();
        let mut last = None;
        while reader.advance().unwrap() {
            let job = reader.job.as_ref().unwrap();
            chunks += usize::from(last.replace(job.chunk.bits(0)) != Some(job.chunk.bits(0)));
            joined += usize::from(
                reader.replayed == reader.tokens.end
                    && reader.decoder.is_at_block(&job.chunk, job.start),
            );
        }
    });
    assert!(chunks > 4 && joined >= chunks - 1, "{joined} of {chunks}");
}

#[test]
fn a_stream_that_is_stored_within_the_stream_misleads_nobody() {
    let inner = gzip(&content(&mut fastrand::Rng::with_seed(2), 1 << 20), 6);
    for size in [3000, 40_000] {
        assert!(inflate(&gzip(&inner, 0), Framing::Gzip, size).unwrap() == inner);
    }
}

#[test]
fn a_chunk_may_hold_more_tokens_than_there_is_room_for() {
    // One fixed block: a literal, then matches of three bytes at distance 1, which take 12 bits each.
    let matches = 600_000;
    let mut bits = "110".to_owned() + "00110000";
    bits += &("000000100000".repeat(matches) + "0000000");
    assert!(
        inflate(&packed(&bits), Framing::Deflate, 1 << 20).unwrap() == vec![0; 1 + 3 * matches]
    );
}

#[test]
fn gzip_has_any_number_of_members_with_any_header_and_then_zeros() {
    let mut named = GzBuilder::new()
        .extra(vec![7; 5000])
        .filename("n".repeat(3000))
        .comment("c")
        .write(Vec::new(), Compression::fast());
    named.write_all(b"named ").unwrap();
    let mut checked = gzip(b"checked", 6);
    checked[3] = 2;
    let mut crc = Crc::new();
    crc.update(&checked[..10]);
    checked.splice(10..10, (crc.sum() as u16).to_le_bytes());
    let stream = [
        gzip(b"first ", 0),
        gzip(b"", 6),
        named.finish().unwrap(),
        checked,
        vec![0; 4000],
    ]
    .concat();
    for size in [17, 1000, CHUNK] {
        assert_eq!(
            inflate(&stream, Framing::Gzip, size).unwrap(),
            b"first named checked"
        );
    }
}

#[test]
fn what_is_wrong_with_gzip_is_named() {
    let sound = gzip(b"some text, some text", 6);
    let flipped = |from_end: usize| {
        let mut stream = sound.clone();
        stream[sound.len() - from_end] ^= 1;
        stream
    };
    let cases = [
        (flipped(1), "checksum"),
        (flipped(5), "checksum"),
        (flipped(sound.len() - 2), "header"),
        ([&sound[..], b"other data"].concat(), "other data follows"),
        ([&sound[..], b"\0\0", &sound].concat(), "other data follows"),
    ];
    for (stream, words) in cases
        .into_iter()
        .chain((0..sound.len()).map(|end| (sound[..end].to_vec(), "cut off")))
    {
        let error = inflate(&stream, Framing::Gzip, CHUNK)
            .unwrap_err()
            .to_string();
        assert!(error.contains(words), "{stream:?}: {error}");
    }
}
