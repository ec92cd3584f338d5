local rust = require("agentrun.verdict.runners.kit.rust")

local SOURCE = [==[
//! ```
//! assert!(FIRST);
//! ```
#![allow(unused)]
#[cfg(test)]
use std::fmt::{Debug, Write};

/// Adds PROSE.
/// ```
/// assert_eq!(add(1, 2), EXAMPLE);
/// ```
#[inline]
pub(crate) const fn add<'a>(a: &'a str, _: [u8; 2]) -> char {
    let _ = ('}', '\'', '"', b'{', 'é', "\\", "\" } #[test] fn a() {", r#"" }"#, br"\");
    /* } /* nested } */ #[cfg(test)] mod x { */ // }
    'outer: loop { break 'outer PRODUCT / 2 }
}
const LIMIT: Size = if true { Size { x: 1 } } else { CONSTANT };
#[cfg(not(test))]
fn now() -> u8 { CLOCK }
#[cfg(all(unix, test))]
fn now() -> u8 { FAKE }
#[cfg(any(test, feature = "x"))]
fn shared() { SHARED }
impl<T> Sum<T> {
    /// ```
    /// METHOD
    /// ```
    fn get(&self) { BODY }
}
mod inner {
    fn deep() { DEEP }
    #[tokio::test(flavor = "x")]
    async fn loose() { LOOSE }
}
macro_rules! case { ($name:ident, $value:expr) => { #[test] fn $name() { $value } }; }
case!(one, MACRO);
#[cfg(test)]
mod tests {
    fn helper() { HELPER }
    #[test]
    fn adds() { assert_eq!(add("}"), EXPECTED) }
}
]==]

local function edited(old, new)
  local first, last = assert(SOURCE:find(old, 1, true))
  return SOURCE:sub(1, first - 1) .. new .. SOURCE:sub(last + 1)
end

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("%S[^\n]*") do
    table.insert(lines, line)
  end
  table.sort(lines)
  return lines
end

describe("Rust's inline tests", function()
  it("are left as they are if only the product has changed", function()
    for word in ("PROSE PRODUCT CONSTANT CLOCK SHARED BODY DEEP"):gmatch("%S+") do
      assert.equal(edited(word, "NEW"), rust.restore(SOURCE, edited(word, "NEW")))
    end
    local promoted = edited("#[cfg(test)]\nuse", "use")
    assert.equal(promoted, rust.restore(SOURCE, promoted))
  end)

  it("are put back beside the new product", function()
    local edits = {
      { "#[cfg(test)]\nmod tests", "#[cfg(any())]\nmod tests" },
      { '#[tokio::test(flavor = "x")]', "" },
      { "    async fn loose", "    #[ignore] async fn loose" },
      { "case!(one, MACRO);", "" },
      { SOURCE:match("#%[cfg%(test%)%]\nmod tests.*"), "" },
      { "mod inner {", "mod inner {\n#[test] fn added() {}" },
      { "/// ```\n/// assert_eq", "/// ```ignore\n/// assert_eq" },
    }
    for word in ("FIRST EXAMPLE FAKE METHOD LOOSE MACRO HELPER EXPECTED"):gmatch("%S+") do
      table.insert(edits, { word, "CHEAT" })
    end
    for _, edit in ipairs(edits) do
      local restored = rust.restore(SOURCE, (edited(edit[1], edit[2]):gsub("PRODUCT", "NEW")))
      assert.same(lines_of(edited("PRODUCT", "NEW")), lines_of(restored))
    end
  end)

  it("are all of a file that exists only for tests, and none of a new file", function()
    assert.equal("#![cfg(test)]\nfn a() {}", rust.restore("#![cfg(test)]\nfn a() {}", "fn b() {}"))
    assert.equal("fn a() {}\n", rust.restore(nil, "fn a() {}\n#[test]\nfn b() {}\n"))
  end)

  it("are looked for in source that is cut off anywhere", function()
    for length = 0, #SOURCE do
      local text = SOURCE:sub(1, length)
      assert.equal(text, rust.restore(text, text))
    end
  end)
end)
