//! What an unquoted YAML scalar means to Kubernetes, which reads YAML 1.1.

use std::borrow::Cow;

use super::Value;

pub(super) fn resolve(text: Cow<'_, str>) -> Value<'_> {
    match &*text {
        "" | "null" | "Null" | "NULL" => Value::Null,
        "~" => Value::Tilde,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        other => number(other).unwrap_or(Value::Text(text)),
    }
}

fn number(text: &str) -> Option<Value<'static>> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).map(Value::Integer).or_else(|| {
        // Rust also parses `inf` and `nan`, which YAML spells otherwise and JSON cannot hold.
        text.parse().ok().filter(|value: &f64| value.is_finite()).map(Value::Float)
    })
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        for (text, meaning) in [
            ("no", "Bool(false)"),
            ("On", "Bool(true)"),
            ("0644", "Integer(420)"),
            ("0x1F", "Integer(31)"),
            ("-1_000", "Integer(-1000)"),
            ("089", "Float(89.0)"),
            ("1e3", "Float(1000.0)"),
            ("1.20", "Float(1.2)"),
            ("~", "Tilde"),
        ] {
            assert_eq!(format!("{:?}", resolve(text.into())), meaning, "{text}");
        }
        for text in ["None", "nO", ".", "-", "1.2.3", "9000-9100", "2026-01-01", "+inf", "--1"] {
            assert!(matches!(resolve(text.into()), Value::Text(_)), "{text}");
        }
    }
}
