//! The few ioctls of a render node that compute runtimes and libdrm make.

use libc::EINVAL;
use zerocopy::IntoBytes;

use crate::cards::Card;
use crate::uapi::{self, DrmClient, DrmInfo, DrmVersion};
use crate::{Result, refusal, user};

/// The words of `drm_amdgpu_info_device` that are filled in. The others read as 0.
pub const DEVICE_INFO_WORDS: [(&str, usize); 6] = [
    ("device_id", 0),
    ("family", 4),
    ("num_shader_engines", 5),
    ("num_shader_arrays_per_engine", 6),
    ("gpu_counter_freq", 7),
    ("cu_active_number", 12),
];

pub fn version(args: &mut DrmVersion) -> Result {
    (args.version_major, args.version_minor, args.version_patchlevel) = (3, 61, 0);
    let strings = [
        (args.name, &mut args.name_len, "amdgpu"),
        (args.date, &mut args.date_len, "0"),
        (args.desc, &mut args.desc_len, "AMD GPU"),
    ];
    for (address, length, text) in strings {
        let room = std::mem::replace(length, text.len() as u64) as usize;
        if address != 0 {
            user::write(address, &text.as_bytes()[..room.min(text.len())])?;
        }
    }
    Ok(())
}

pub fn client(args: &mut DrmClient) -> Result {
    *args = DrmClient { pid: std::process::id().into(), ..DrmClient::default() };
    Ok(())
}

pub fn info(card: &Card, args: &mut DrmInfo) -> Result {
    let mut answer = [0u32; 112];
    match args.query {
        uapi::INFO_ACCEL_WORKING => answer[0] = 1,
        uapi::INFO_READ_REGISTER => {}
        uapi::INFO_DEVICE => {
            let (engines, arrays) = (card.engines_per_xcc(), card.arrays_per_engine());
            let values = [
                card.device_id,
                card.family,
                engines,
                arrays,
                card.clock_khz,
                card.compute_units(),
            ];
            for ((_, word), value) in DEVICE_INFO_WORDS.into_iter().zip(values) {
                answer[word] = value;
            }
        }
        _ => return Err(refusal(EINVAL, "this query is not modelled")),
    }
    let answer = answer.as_bytes();
    user::write(args.return_pointer, &answer[..answer.len().min(args.return_size as usize)])
}
