//! Real pictures, for code to show and for `read_file` to read.

use std::io::Cursor;

use image::{GenericImageView, ImageFormat, Rgb, RgbImage};

/// A picture in the format that `extension` names. Up to 600 of its rows are noise, which does not compress.
pub fn picture(extension: &str, width: u32, height: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let pixel = |_, row| if row < 600 { Rgb([(); 3].map(|()| random.u8(..))) } else { Rgb([0; 3]) };
    let mut bytes = Cursor::new(Vec::new());
    let format = ImageFormat::from_extension(extension).expect("a format");
    RgbImage::from_fn(width, height, pixel).write_to(&mut bytes, format).expect("a picture");
    bytes.into_inner()
}

/// The width and height of a picture, which must be whole.
pub fn size_of_picture(bytes: &[u8]) -> (u32, u32) {
    image::load_from_memory(bytes).expect("a whole picture").dimensions()
}
