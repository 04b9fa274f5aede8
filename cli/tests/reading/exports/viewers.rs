//! The formats for viewers with a time axis.

use std::collections::BTreeMap;

use super::*;

/// The awkward name of a function, whose byte that is not UTF-8 gets spelled out.
const NAME: &str = "# <!--<script></script><img src=x>]]>&amp;\"\\;\n\x1b\u{ffff}\\xff 12";

fn parsed(folder: &Folder, format: &str) -> Value {
    serde_json::from_slice(&export(folder, format)).unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

#[test]
fn chrome_events_nest_on_a_track_for_each_task() {
    let trace = parsed(&sample(), "chrome");
    let track = |tid: u64| -> Value {
        let events = items(&trace["traceEvents"]).iter().filter(|event| event["tid"] == tid);
        let brief = |event: &Value| json!([event["ph"], event["name"], event["ts"], event["args"]]);
        events.filter(|event| event["ph"] != "M").map(brief).collect()
    };
    let main = json!([
        ["B", "main", 0.0, null],
        ["B", "parse", 1.0, null],
        ["B", "lex", 2.0, null],
        ["E", "lex", 2.5, null],
        ["I", "throttled", 15.0, {"function": "lex"}],
        ["E", "parse", 13.0, null],
        ["B", "lex", 14.0, null],
        ["E", "lex", 14.1, {"(end)": "unwound"}],
        ["I", "lost", 25.0, {"count": 7}],
        ["E", "main", 50.0, {"(end)": "open"}],
    ]);
    assert_eq!(track(10), main);
    let other = json!([
        ["B", NAME, 10.001, {"end": -3, "big": "18446744073709551615", "s": "</script>"}],
        ["I", "comment", 12.0, {"text": "half way"}],
        ["E", NAME, 20.001, {"(ret)": 0.5}],
    ]);
    assert_eq!(track(11), other);
    let is_naming =
        |event: &&Value| event["name"] == "thread_name" && event["args"]["name"] == "task 9";
    let coroutine = &items(&trace["traceEvents"]).iter().find(is_naming).unwrap()["tid"];
    let calls = json!([["B", "parse", 30.0, null], ["E", "parse", 31.0, null]]);
    assert_eq!(track(coroutine.as_u64().unwrap()), calls);
}

fn at<'a>(column: &'a Value, index: &Value) -> &'a Value {
    &column[index.as_u64().unwrap() as usize]
}

/// The nanoseconds of a thread's samples, by call path.
fn weights(thread: &Value) -> Value {
    let mut weights = BTreeMap::<String, u64>::new();
    let samples = &thread["samples"];
    for (mut stack, weight) in items(&samples["stack"]).iter().zip(items(&samples["weight"])) {
        let mut path = Vec::new();
        while !stack.is_null() {
            let function =
                at(&thread["frameTable"]["func"], at(&thread["stackTable"]["frame"], stack));
            let name = at(&thread["stringArray"], at(&thread["funcTable"]["name"], function));
            path.insert(0, name.as_str().unwrap());
            stack = at(&thread["stackTable"]["prefix"], stack);
        }
        *weights.entry(path.join(">")).or_default() +=
            (weight.as_f64().unwrap() * 1e6).round() as u64;
    }
    json!(weights)
}

#[test]
fn firefox_samples_weigh_the_self_time_of_each_path() {
    let profile = parsed(&sample(), "firefox");
    let [main, other, coroutine] = items(&profile["threads"]) else { panic!("{profile}") };
    let paths =
        json!({"": 0, "main": 37900, "main>parse": 11500, "main>parse>lex": 500, "main>lex": 100});
    assert_eq!(weights(main), paths);
    assert_eq!(weights(other), json!({"": 0, NAME: 10000}));
    assert_eq!(weights(coroutine), json!({"": 0, "parse": 1000}));
    let markers = |thread: &Value| -> Value {
        let markers =
            items(&thread["markers"]["name"]).iter().zip(items(&thread["markers"]["data"]));
        markers
            .map(|(name, data)| json!([at(&thread["stringArray"], name), data["details"]]))
            .collect()
    };
    let flaws = [
        ["throttled", "function=lex"],
        ["lex", "(end)=unwound"],
        ["lost", "count=7"],
        ["main", "(end)=open"],
    ];
    assert_eq!(markers(main), json!(flaws));
    let values = "end=-3, big=18446744073709551615, s=\"</script>\", (ret)=0.5";
    assert_eq!(markers(other)[1], json!([NAME, values]));
}

#[test]
fn firefox_columns_come_back_whole_from_the_temporary_file() {
    let thread = &parsed(&busy(5000, 100), "firefox")["threads"][0];
    let lex = 4999 * 20;
    assert_eq!(
        weights(thread),
        json!({"": 0, "main": 500_000 - lex - 90, "main>lex": lex, "main>parse": 90})
    );
    for column in ["stack", "time", "weight"] {
        assert_eq!(items(&thread["samples"][column]).len(), 10_002);
    }
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1;
    let groups = bytes.split_off(..length).unwrap().iter().rev();
    groups.fold(0, |number, group| number << 7 | u64::from(group & 0x7f))
}

/// A protobuf message as an array of values for each field number. `path` is its own field numbers
/// from the top, which tell the fields that are messages in Perfetto's schema from its strings.
fn message(mut bytes: &[u8], path: &str) -> Value {
    const MESSAGES: [&str; 8] =
        [".1", ".1.11", ".1.11.4", ".1.12", ".1.12.2", ".1.60", ".1.60.3", ".1.60.4"];
    let mut fields = BTreeMap::<u64, Vec<Value>>::new();
    while !bytes.is_empty() {
        let key = varint(&mut bytes);
        let path = format!("{path}.{}", key >> 3);
        fields.entry(key >> 3).or_default().push(match key & 7 {
            0 => json!(varint(&mut bytes) as i64),
            1 => json!(f64::from_le_bytes(bytes.split_off(..8).unwrap().try_into().unwrap())),
            _ => {
                let length = varint(&mut bytes) as usize;
                match bytes.split_off(..length).unwrap() {
                    content if MESSAGES.contains(&&*path) => message(content, &path),
                    content => json!(str::from_utf8(content).unwrap()),
                }
            }
        });
    }
    json!(fields)
}

#[test]
fn perfetto_packets_describe_a_track_and_then_its_slices() {
    let trace = message(&export(&sample(), "perfetto --tid 11"), "");
    let thread = json!({"1": [10], "2": [11], "5": [String::from_utf8_lossy(AWKWARD)]});
    let arguments = json!([{"10": ["end"], "4": [-3]}, {"10": ["big"], "3": [-1]}, {"10": ["s"], "6": ["</script>"]}]);
    let packets = json!([
        {"10": [2], "13": [1]},
        {"10": [2], "60": [{"1": [(1_u64 << 62) + 10], "3": [{"1": [10], "6": ["app"]}]}]},
        {"10": [2], "60": [{"1": [1], "4": [thread]}]},
        {"10": [2], "8": [10_001], "13": [2], "12": [{"2": [{"1": [4], "2": [NAME]}]}],
         "11": [{"9": [1], "11": [1], "10": [4], "4": arguments}]},
        {"10": [2], "8": [12_000],
         "11": [{"9": [3], "11": [1], "23": ["comment"], "4": [{"10": ["text"], "6": ["half way"]}]}]},
        {"10": [2], "8": [20_001], "11": [{"9": [2], "11": [1], "4": [{"10": ["(ret)"], "5": [0.5]}]}]},
    ]);
    assert_eq!(trace["1"], packets);
}
