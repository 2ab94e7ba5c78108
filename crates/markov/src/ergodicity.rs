/// A certificate of UE1 and (6).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ergodicity {}
