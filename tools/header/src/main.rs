//! Prints the C header. Run it from the root of the repository.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = cbindgen::Config::from_file("broker-ffi/cbindgen.toml")?;
    cbindgen::Builder::new().with_config(config).with_src("broker-ffi/src/lib.rs").generate()?.write(std::io::stdout());
    Ok(())
}
