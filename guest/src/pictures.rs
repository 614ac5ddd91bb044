//! Checks pictures, and scales them down to what models' APIs and MCP hosts take.

use std::io::{self, Cursor};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageFormat, ImageReader, Limits, Rgb, RgbImage,
};
use memchr::memmem;
use sandbridge_protocol::Image;
use sandbridge_protocol::guest::Picture;

use crate::budget::divide;
use crate::thread::in_thread;

/// The longest side that an API takes, once a conversation has many pictures.
const MAX_SIDE: u32 = 2000;
/// The memory that one decoded picture may take. It counts toward the sandbox's limit.
const MAX_DECODED: u64 = 256 << 20;
const JPEG_QUALITY: u8 = 85;

/// The picture in `bytes`, within `room` characters of base64. One that fits already is given as it is.
pub async fn fit(bytes: Vec<u8>, room: usize) -> io::Result<Picture> {
    in_thread(move || fit_now(&bytes, room.min(Image::MAX_DATA))).await
}

/// Scales down the largest of `images`, until all fit in `room` characters together.
pub async fn fit_together(images: Vec<Image>, room: usize) -> io::Result<Vec<Image>> {
    let sizes: Vec<_> = images.iter().map(|image| image.data.len()).collect();
    let mut fitted = Vec::new();
    for (image, share) in images.into_iter().zip(divide(room, &sizes)) {
        if image.data.len() <= share {
            fitted.push(image);
        } else {
            fitted.push(fit(bytes_of(&image)?, share).await?.image);
        }
    }
    Ok(fitted)
}

pub fn bytes_of(image: &Image) -> io::Result<Vec<u8>> {
    BASE64_STANDARD.decode(&image.data).map_err(io::Error::other)
}

fn fit_now(bytes: &[u8], room: usize) -> io::Result<Picture> {
    let (decoded, format) = decode(bytes)?;
    let real_size = decoded.dimensions().into();
    let if_it_fits = |encoded: &[u8], shown: &DynamicImage| {
        let image = Image::of(encoded).filter(|image| image.data.len() <= room)?;
        Some(Picture { image, real_size, shown_size: shown.dimensions().into() })
    };
    let mut side = decoded.width().max(decoded.height());
    if side <= MAX_SIDE
        && let Some(picture) = if_it_fits(bytes, &decoded)
    {
        return Ok(picture);
    }
    side = side.min(MAX_SIDE);
    while side > 0 {
        let scaled = decoded.thumbnail(side, side);
        // PNG keeps the text of a chart sharp, and JPEG is far smaller for a photograph.
        if format != ImageFormat::Jpeg
            && let Some(picture) = if_it_fits(&as_png(&scaled)?, &scaled)
        {
            return Ok(picture);
        }
        if let Some(picture) = if_it_fits(&as_jpeg(&scaled)?, &scaled) {
            return Ok(picture);
        }
        side = side * 2 / 3;
    }
    Err(io::Error::other("there is no room for a picture in this result"))
}

/// Decodes a whole picture, and turns it upright.
fn decode(bytes: &[u8]) -> io::Result<(DynamicImage, ImageFormat)> {
    let unreadable = |why: &dyn std::fmt::Display| {
        io::Error::other(format!("it is a picture that cannot be shown: {why}"))
    };
    let format = image::guess_format(bytes).map_err(|error| unreadable(&error))?;
    if !has_its_end(bytes, format) {
        return Err(unreadable(&"it is cut short"));
    }
    let decoding = || {
        let mut limits = Limits::default();
        limits.max_alloc = Some(MAX_DECODED);
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        reader.limits(limits.clone());
        let mut decoder = reader.into_decoder()?;
        limits.reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let mut pixels = DynamicImage::from_decoder(decoder)?;
        pixels.apply_orientation(orientation);
        image::ImageResult::Ok((pixels, format))
    };
    decoding().map_err(|error| unreadable(&error))
}

/// Whether the picture has its closing marker. A decoder forgives a lack of that, and a model's API does not.
fn has_its_end(bytes: &[u8], format: ImageFormat) -> bool {
    const START_OF_SCAN: &[u8] = b"\xff\xda";
    const END_OF_IMAGE: &[u8] = b"\xff\xd9";
    match format {
        ImageFormat::Png => memmem::rfind(bytes, b"IEND\xae\x42\x60\x82").is_some(),
        // An embedded thumbnail has an end of its own, before the last scan.
        ImageFormat::Jpeg => {
            memmem::rfind(bytes, END_OF_IMAGE) > memmem::rfind(bytes, START_OF_SCAN)
                || !ends_in_scan(bytes)
        }
        _ => true,
    }
}

/// Whether a JPEG's bytes after its last start of a scan hold no marker. Otherwise they are not a scan, but data
/// that a camera has appended.
fn ends_in_scan(bytes: &[u8]) -> bool {
    let tail = &bytes[memmem::rfind(bytes, b"\xff\xda").map_or(0, |start| start + 2)..];
    !tail.windows(2).any(|pair| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff))
}

fn as_png(picture: &DynamicImage) -> io::Result<Vec<u8>> {
    let mut encoded = Cursor::new(Vec::new());
    picture.write_to(&mut encoded, ImageFormat::Png).map_err(io::Error::other)?;
    Ok(encoded.into_inner())
}

/// JPEG has no transparency, so the picture is put on white.
fn as_jpeg(picture: &DynamicImage) -> io::Result<Vec<u8>> {
    let with_alpha = picture.to_rgba8();
    let on_white = RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = with_alpha[(x, y)].0.map(u32::from);
        Rgb([red, green, blue]
            .map(|colour| u8::try_from(255 - (255 - colour) * alpha / 255).unwrap_or(255)))
    });
    let mut encoded = Vec::new();
    JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY)
        .encode_image(&on_white)
        .map_err(io::Error::other)?;
    Ok(encoded)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn samples() -> [Vec<u8>; 4] {
        let pattern = RgbImage::from_fn(40, 30, |x, y| {
            Rgb([x * 6, y * 8, x * y % 256].map(|it| it.try_into().unwrap()))
        });
        [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP].map(|format| {
            let mut encoded = Cursor::new(Vec::new());
            DynamicImage::from(pattern.clone()).write_to(&mut encoded, format).unwrap();
            encoded.into_inner()
        })
    }

    #[test]
    fn a_whole_picture_is_unchanged_and_half_of_one_is_refused() {
        for sample in samples() {
            assert_eq!(
                bytes_of(&fit_now(&sample, Image::MAX_DATA).unwrap().image).unwrap(),
                sample
            );
            assert!(fit_now(&sample[..sample.len() * 3 / 4], Image::MAX_DATA).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_picture_is_refused_or_fits(
            kind in 0..4_usize, room in 500..3000_usize,
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        ) {
            let mut bytes = samples()[kind].clone();
            for (place, byte) in damage {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Ok(Picture { image, .. }) = fit_now(&bytes, room) {
                prop_assert!(image.data.len() <= room && image.is_genuine());
            }
        }
    }
}
