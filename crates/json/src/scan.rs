//! A validating JSON scanner that finds where values end and builds nothing.

use std::borrow::Cow;

use bytes::Bytes;

use crate::validate::{skip_space, string_end, value_end};
use crate::{ScanError, string};

/// A position in a JSON text. Values come out as slices of that text.
#[derive(Debug)]
pub struct Scanner<'a> {
    text: &'a Bytes,
    at: usize,
}

impl<'a> Scanner<'a> {
    /// Checks that `text` is UTF-8, and starts at its beginning.
    pub fn new(text: &'a Bytes) -> Result<Self, ScanError> {
        simdutf8::basic::from_utf8(text).map_err(|_| ScanError::Encoding)?;
        Ok(Self::of_utf8(text))
    }

    /// Starts at the beginning of a text whose encoding has been checked.
    pub(crate) fn of_utf8(text: &'a Bytes) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        self.at = skip_space(self.text, self.at);
        self.text.get(self.at).copied()
    }

    /// Validates the next value and gives its text.
    pub fn value(&mut self) -> Result<Bytes, ScanError> {
        self.borrowed_value()
            .map(|value| self.text.slice_ref(value))
    }

    /// The same for a value that is only looked at, which saves counting a reference.
    pub fn borrowed_value(&mut self) -> Result<&'a [u8], ScanError> {
        let start = skip_space(self.text, self.at);
        self.at = value_end(self.text, start)?;
        Ok(&self.text[start..self.at])
    }

    /// Walks an object. `each` is given a key and must consume its value.
    pub fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, Cow<'static, str>) -> Result<(), ScanError>,
    ) -> Result<(), ScanError> {
        self.sequence(b'{', b'}', |scanner| {
            let key = scanner.word()?;
            scanner.expect(b':')?;
            each(scanner, key)
        })
    }

    /// Walks an array. `each` must consume one value.
    pub fn elements(
        &mut self,
        each: impl FnMut(&mut Self) -> Result<(), ScanError>,
    ) -> Result<(), ScanError> {
        self.sequence(b'[', b']', each)
    }

    /// The next value, which must be a string. MCP's common keys cost no allocation.
    #[inline]
    pub fn word(&mut self) -> Result<Cow<'static, str>, ScanError> {
        let start = skip_space(self.text, self.at);
        if let Some(word) = self.text.get(start..).and_then(string::common_word) {
            self.at = start + word.len() + 2;
            return Ok(Cow::Borrowed(word));
        }
        self.uncommon_word(start).map(Cow::Owned)
    }

    /// Fails unless only white space is left.
    pub fn end(&mut self) -> Result<(), ScanError> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(ScanError::Syntax(self.at)),
        }
    }

    #[inline(never)]
    fn uncommon_word(&mut self, start: usize) -> Result<String, ScanError> {
        self.at = string_end(self.text, start)?;
        Ok(string::word(&self.text[start..self.at]))
    }

    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Result<(), ScanError>,
    ) -> Result<(), ScanError> {
        self.expect(open)?;
        let mut has_more = self.peek() != Some(close);
        while has_more {
            each(self)?;
            has_more = self.peek() == Some(b',');
            self.at += usize::from(has_more);
        }
        self.expect(close)
    }

    fn expect(&mut self, byte: u8) -> Result<(), ScanError> {
        if self.peek() != Some(byte) {
            return Err(ScanError::Syntax(self.at));
        }
        self.at += 1;
        Ok(())
    }
}
