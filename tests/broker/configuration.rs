//! Reading settings from files and arguments.

use aeddy::Config;
use std::ffi::OsString;

const EXAMPLE: &str = include_str!("../../redis.conf.example");

fn read(text: &str) -> Result<Config, String> {
    let mut config = Config::default();
    config.read_text(text).map(|()| config).map_err(|error| error.to_string())
}

fn from_arguments(arguments: &[&str]) -> Result<Config, String> {
    Config::from_arguments(&arguments.iter().map(OsString::from).collect::<Vec<_>>())
        .map_err(|error| error.to_string())
}

#[test]
fn the_example_file_gives_the_defaults_and_explains_every_directive() {
    assert_eq!(read(EXAMPLE).unwrap(), Config::default());
    for (name, _) in Config::directives() {
        let is_setting =
            |line: &str| line.trim_start_matches("#   ").starts_with(&format!("{name} "));
        let paragraph = EXAMPLE.split("\n\n").find(|paragraph| paragraph.lines().any(is_setting));
        assert!(paragraph.is_some_and(|text| text.starts_with("# ")), "{name} is not explained");
    }
}

#[test]
fn the_example_files_suggestions_are_valid() {
    let suggestions: Vec<_> =
        EXAMPLE.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
    assert!(!suggestions.is_empty());
    for line in suggestions {
        if line.starts_with("include") {
            assert_eq!(read(line).unwrap(), Config::default());
            continue;
        }
        assert_ne!(read(line).unwrap(), Config::default(), "{line}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = read("port 7000\nhz 50\nstream-policy événements:* max-age 5m\n").unwrap();
    for saved in [
        "\u{feff}port 7000\r\nhz 50\r\nstream-policy événements:* max-age 5m",
        "port 7000\rhz 50\rstream-policy événements:* max-age 5m\r",
        "  # it's a comment\n\n\tPORT\t7000  \nHz \"50\"\nstream-policy 'événements:*' MAX-AGE 300S\n\n",
        "port 1\nport 7000\nhz 50\nstream-policy \"événements:* max-age 5m\"",
    ] {
        assert_eq!(read(saved).unwrap(), clean, "{saved:?}");
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    for (text, message) in [
        (
            "hz 10\nprot 1",
            r#"configuration, line 2: unknown directive "prot". Did you mean "port"?"#,
        ),
        (
            "port 70000",
            "configuration, line 1: port 70000: argument must be between 0 and 65535 inclusive",
        ),
        ("port", "configuration, line 1: port: wrong number of arguments, expected <port>"),
        (
            "port 1 # mine",
            "configuration, line 1: port 1 # mine: a comment needs a line of its own",
        ),
        (
            "bind 127.0.0.1 # mine",
            "configuration, line 1: bind 127.0.0.1 # mine: a comment needs a line of its own",
        ),
        ("dir \"/tmp", "configuration, line 1: unbalanced quotes"),
        ("p\0o\0r\0t\0", "configuration: the file is UTF-16 or not text; save it as UTF-8"),
        (
            "stream-policy jobs",
            "configuration, line 1: stream-policy jobs: the glob needs at least one option after it",
        ),
        (
            "stream-policy * max-age 5",
            "configuration, line 1: stream-policy * max-age 5: max-age: \
             argument must be a whole number with a unit, like 500ms, 30s, 5m, 2h or 7d",
        ),
    ] {
        assert_eq!(read(text).unwrap_err(), message);
    }
}

#[test]
fn arguments_are_directives() {
    let expected = read(
        "port 7000\nbind 127.0.0.1 -::1\nstream-policy a max-len 1\nstream-policy b max-len 2",
    )
    .unwrap();
    let arguments = [
        "--port 7000",
        "--bind",
        "127.0.0.1",
        "-::1",
        "--stream-policy",
        "a max-len 1",
        "--stream-policy",
        "b",
        "max-len",
        "2",
    ];
    assert_eq!(from_arguments(&arguments).unwrap(), expected);
    assert_eq!(
        from_arguments(&["/dev/null", "stray"]).unwrap_err(),
        "command line: expected --directive, found stray"
    );
}
