/// Declares a struct that is sent to the device as its bytes, in C's layout.
macro_rules! plain_data {
    (
        $(#[$doc:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_doc:meta])* $field_visibility:vis $field:ident: $kind:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_doc])* $field_visibility $field: $kind,)*
        }

        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$kind>())*);

        // SAFETY: every field may be zero.
        unsafe impl bytemuck::Zeroable for $name where $($kind: bytemuck::Zeroable,)* {}

        // SAFETY: every field is plain data, and the assertion shows that nothing lies between them.
        unsafe impl bytemuck::Pod for $name where $($kind: bytemuck::Pod,)* {}
    };
}

pub(crate) use plain_data;
