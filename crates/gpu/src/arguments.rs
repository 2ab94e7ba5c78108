//! The one argument of every kernel, declared once for Rust and for CUDA.

use bytemuck_derive::{Pod, Zeroable};

/// An offset of what is not recorded.
pub(crate) const NOWHERE: u64 = u64::MAX;

macro_rules! arguments {
    (
        tables { $($(#[$table_doc:meta])* $table:ident: $item:literal,)* }
        counts { $($(#[$count_doc:meta])* $count:ident,)* }
        numbers { $($(#[$number_doc:meta])* $number:ident,)* }
    ) => {
        /// What a kernel is given, by value. Every field is 64 bits wide, so its layout is C's anywhere.
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct Arguments {
            $($(#[$table_doc])* pub(crate) $table: u64,)*
            $($(#[$count_doc])* pub(crate) $count: u64,)*
            $($(#[$number_doc])* pub(crate) $number: f64,)*
        }

        pub(crate) const DECLARATION: &str = concat!(
            "struct Arguments {\n",
            $("    ", $item, " *", stringify!($table), ";\n",)*
            $("    u64 ", stringify!($count), ";\n",)*
            $("    double ", stringify!($number), ";\n",)*
            "};\n",
        );
    };
}

arguments! {
    tables {
        start: "const double",
        origin: "const double",
        /// The lists of a rule that multiply vectors.
        lists: "const double",
        schedules: "const struct Schedule",
        listed: "const double",

        features: "const double",
        starts: "const u32",
        places: "const u32",

        slots: "const struct Slot",
        exact_slots: "const struct ExactSlot",
        states: "const struct Link",
        laws: "const struct Law",
        law_slots: "const struct ExactSlot",
        edges: "const struct Edge",
        details: "const struct EdgeDetail",
        imaginary: "const double",

        /// The coefficients of an autoregressive input.
        coefficients: "const double",
        response: "const double",

        span: "const struct Product",
        curvature: "const struct Product",
        terms: "const struct Term",
        slope: "const double",

        vectors: "double",
        words: "u64",
        records: "double",
        /// The step sizes after `sizes_from`, by step and then by schedule.
        sizes: "double",
        series: "double",
        generators: "u64",
        /// By replica, the `memory` samples before the first.
        past: "const double",
    }
    counts {
        seed,
        steps,
        average_from,
        schedule_count,
        record_length,
        peak_interval,
        peak_offset,
        span_count,
        curvature_count,

        /// The index of a row of zeros, which follows the features.
        zero_row,
        start_law,
        /// The number of a recording's windows, and of the first ones that are not resampled.
        windows,
        skipped_windows,

        order,
        memory,
        response_length,
        desired_delay,
        window_delay,
        /// The size of each ring of the series, which is a power of two.
        ring,

        first_replica,
        /// The number of replicas in the batch, counting those that only fill up its last block.
        replicas,
        runs,

        /// The steps that have been taken before the launch, and after it.
        from,
        to,
        sizes_from,
        is_averaged,
        error_offset,
        loss_offset,

        points,
        stride,
        /// Whether runs with listed steps record the probe, and whether the others do.
        writes_listed,
        writes_unlisted,
        /// Whether the origin's output error is taken off.
        is_excess,
        origin_keeps_noise,
        /// Whether the newest innovation is left out of the window's first sample.
        innovation_in_window,
    }
    numbers {
        floor,
        input_variance,
        noise_variance,
        epsilon,
        /// The multiple of the newest innovation that is left out of the desired output.
        innovation_in_desired,
    }
}
