//! Every call does its job, and refuses what is wrong or not granted.

use aqueduct_tests::{
    command::{bytes_of, repository},
    puppet::{self, CODE, Puppet},
};
use aqueduct_wasm::{Access, Error, Grants, Quotas};

#[test]
fn every_function_works() {
    Puppet::shared().tour();
}

/// The host is linked by name, so only a guest that imports a function proves that it has it.
#[test]
fn the_puppet_imports_every_function() {
    let wit = std::fs::read_to_string(repository("host-wasm/wit/gpu.wit")).unwrap();
    let component = String::from_utf8_lossy(&puppet::component()).into_owned();
    let (mut prefix, mut functions) = (String::new(), 0);
    for line in wit.lines().take_while(|line| *line != "}").map(str::trim) {
        if let Some(resource) = line.strip_prefix("resource ") {
            prefix = format!("[method]{}.", resource.trim_end_matches(" {"));
        } else if line == "}" {
            prefix.clear();
        } else if let Some((name, _)) = line.split_once(": func(") {
            assert!(component.contains(&format!("{prefix}{name}")), "{prefix}{name}");
            functions += 1;
        }
    }
    assert_eq!(functions, wit.matches(": func(").count() - 1, "all but the script's `run`");
}

#[test]
fn overflows_raw_addresses_and_writes_to_read_only_buffers_are_refused() {
    let (puppet, fixed) = (Puppet::shared(), bytes_of(&[1, 2, 3, 4]));
    let grants = puppet.grants().input("fixed", fixed.clone(), Access::ReadOnly).output("fixed");
    assert_eq!(puppet.act("refusals", grants).succeeds().outputs["fixed"], fixed);
}

#[test]
fn forged_stale_and_mistyped_handles_end_the_guest() {
    let puppet = Puppet::shared();
    for act in ["forge 0", "forge 1", "forge 1000", "forge 4294967294", "stale", "confuse"] {
        let act = puppet.act(act, puppet.grants());
        assert!(
            matches!(&act.result, Err(Error::Trap(why)) if why.as_str().contains("handle")),
            "{act:?}"
        );
        assert_eq!(act.stdout, "");
    }
}

/// Handles are not checked against their types again in each call.
#[test]
fn a_guest_that_declares_another_type_of_handle_is_not_linked() {
    for (handle, links) in
        [("(borrow $buffer)", true), ("(borrow $signal)", false), ("(own $buffer)", false)]
    {
        let text = format!(
            r#"(component (import "aqueduct:gpu/gpu@0.1.0" (instance
                (export "buffer" (type $buffer (sub resource)))
                (export "signal" (type $signal (sub resource)))
                (type $kinds
                    (enum "invalid" "denied" "quota" "out-of-memory" "unsupported" "fault"))
                (export "error-kind" (type $kind (eq $kinds)))
                (type $fields (record (field "kind" $kind) (field "message" string)))
                (export "error" (type $error (eq $fields)))
                (export "output" (func (param "name" string) (param "contents" {handle})
                    (result (result (error $error))))))))"#
        );
        let refusal = Puppet::shared().host.compile(&wat::parse_str(text).unwrap()).err().unwrap();
        let cause = if links { "no entry point" } else { "`output`" };
        assert!(refusal.to_string().contains(cause), "{handle}: {refusal}");
    }
}

#[test]
fn nothing_is_granted_by_default() {
    let puppet = Puppet::shared();
    puppet.act("tour", Grants::new()).reports("device 0");
    let grants = Grants::new().device(puppet.device).kernels("puppet", &CODE[..], ["bump"]);
    puppet.act("ungranted", grants).succeeds();
}

#[test]
fn a_grant_that_cannot_be_met_stops_the_start() {
    let puppet = Puppet::shared();
    let start = |grants: Grants| puppet.act("panic", grants).result.unwrap_err().to_string();
    assert!(start(Grants::new().device(64)).contains("no GPU 64"));
    assert!(start(Grants::new().input("x", vec![1], Access::ReadOnly)).contains("needs a device"));
    let small = puppet.grants().quotas(Quotas { gpu_memory: 1 << 20, ..Quotas::default() });
    assert!(start(small.input("x", vec![0; 2 << 20], Access::ReadOnly)).contains("limit"));
}

#[test]
fn quotas_hold_and_dropping_makes_room() {
    let puppet = Puppet::shared();
    let quotas = Quotas {
        handles: 32,
        queues: 2,
        packets_in_flight: 64,
        gpu_memory: 256 << 20,
        ..Quotas::default()
    };
    puppet.act("quotas", puppet.grants().quotas(quotas)).succeeds();

    let tight = |gpu_memory| puppet.grants().quotas(Quotas { gpu_memory, ..Quotas::default() });
    puppet.act("load puppet", tight(4096)).reports("limit");
    let small = Quotas { wasm_memory: 8 << 20, ..Quotas::default() };
    puppet.act("grow 4000000", Grants::new().quotas(small)).succeeds();
    let act = puppet.act("grow 9000000", Grants::new().quotas(small));
    assert!(matches!(act.result, Err(Error::WasmMemory { .. })), "{act:?}");
}

#[test]
fn tables_and_the_guests_own_handles_count_too() {
    let host = &Puppet::shared().host;
    let run = |body: &str| {
        let text = format!(
            r#"(component
            (type $own (resource (rep i32)))
            (core func $new (canon resource.new $own))
            (core module $main
                (import "" "new" (func $new (param i32) (result i32)))
                (table 0 funcref)
                (func (export "run") (result i32) (loop (drop {body}) (br 0)) unreachable))
            (core instance $main (instantiate $main (with "" (instance (export "new" (func $new))))))
            (func $run (result (result)) (canon lift (core func $main "run")))
            (instance (export "wasi:cli/run@0.2.0") (export "run" (func $run))))"#
        );
        let grants = Grants::new().quotas(Quotas { wasm_memory: 1 << 20, ..Quotas::default() });
        host.run(&host.compile(&wat::parse_str(text).unwrap()).unwrap(), grants)
            .unwrap_err()
            .to_string()
    };
    assert!(run("(table.grow (ref.null func) (i32.const 1000))").contains("limit of 1.0 MiB"));
    assert!(run("(call $new (i32.const 0))").contains("handle limit"));
}
