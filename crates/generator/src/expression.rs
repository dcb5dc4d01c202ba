//! The little language of rows: a word, or a call of a named function on words.

use std::fmt;

use serde::Deserialize;

/// `hipMemcpyDefault`, `ByteCount`, `stream::default()` or `memory::check(dst, ByteCount)`. A call's word may be a call.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(try_from = "String")]
pub struct Expression {
    pub head: String,
    /// `None` when there are no brackets.
    pub words: Option<Vec<String>>,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (head, words) = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((head, "")) => (head, Some(Vec::new())),
            Some((head, list)) => (head, Some(split(list))),
            None => (text.as_str(), None),
        };
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_:-.".contains(c));
        let is_call = |word: &String| word.ends_with(')') && Self::try_from(word.clone()).is_ok();
        if is_word(head) && words.iter().flatten().all(|word: &String| is_word(word) || is_call(word)) {
            Ok(Self { head: head.to_owned(), words })
        } else {
            Err(format!("`{text}` is neither a name nor a call such as `memory::check(dst, ByteCount)`"))
        }
    }
}

/// Cuts a list at the commas that are outside all brackets.
fn split(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_cut = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    list.split(is_cut).map(|word| word.trim().to_owned()).collect()
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.words {
            Some(words) => write!(f, "{}({})", self.head, words.join(", ")),
            None => f.write_str(&self.head),
        }
    }
}

impl Expression {
    pub fn word(text: &str) -> Self {
        Self { head: text.to_owned(), words: None }
    }

    /// This call with `_` standing for `parameter`. A bare function takes the parameter alone.
    pub fn applied_to(&self, parameter: &str) -> Self {
        let words = self.words.clone().unwrap_or_else(|| vec!["_".to_owned()]);
        let words = words.into_iter().map(|word| if word == "_" { parameter.to_owned() } else { word });
        Self { head: self.head.clone(), words: Some(words.collect()) }
    }
}
