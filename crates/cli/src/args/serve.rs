//! The flags of `serve`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

#[derive(Clone, Debug, Args)]
#[command(after_help = "\
Examples:
  toolrail serve                        On stdio, for an editor
  toolrail serve --shared               The same, with servers that all sessions share
  toolrail serve --port 9001            At http://127.0.0.1:9001/mcp
  toolrail serve --search               A search in place of the list
  toolrail serve --code                 A search, and scripts that call the tools
  toolrail serve --tool-manifest tools/web-search.tool.yaml --port 9001

The config is reloaded when one of its files changes, and on SIGHUP. On SIGTERM or Ctrl-C, calls in
flight get 10 s to finish; a second signal ends them at once.")]
pub(crate) struct ServeArgs {
    /// Use the servers of this config's daemon, which is started if need be
    #[arg(long)]
    pub(crate) shared: bool,
    /// How clients connect [default: stdio, or streamable-http with --host or --port]
    #[arg(long)]
    pub(crate) transport: Option<ServeTransport>,
    /// The address to listen on; off loopback, gateway.auth is needed [default: 127.0.0.1]
    #[arg(long)]
    pub(crate) host: Option<String>,
    /// The port to listen on; 0 picks a free one [default: 9001]
    #[arg(long)]
    pub(crate) port: Option<u16>,
    /// Serve only this tool, or those that match a * glob; repeats
    #[arg(long, value_name = "NAME")]
    pub(crate) tool: Vec<String>,
    /// Serve every *.tool.yaml under this folder; repeats
    #[arg(long, value_name = "DIR")]
    pub(crate) tools_dir: Vec<PathBuf>,
    /// Keep no sessions for clients of 2025-11-25 and earlier
    #[arg(long, overrides_with = "no_stateless_http")]
    pub(crate) stateless_http: bool,
    #[arg(long, hide = true)]
    no_stateless_http: bool,
    /// Always answer with one JSON body, never an event stream; progress is dropped
    #[arg(long, overrides_with = "no_json_response")]
    pub(crate) json_response: bool,
    #[arg(long, hide = true)]
    no_json_response: bool,
    /// Offer search_tools, describe_tool and call_tool in place of the whole list
    #[arg(long)]
    pub(crate) search: bool,
    /// Offer search_tools, describe_tool and run_code, which calls tools from JavaScript
    #[arg(long, conflicts_with = "search")]
    pub(crate) code: bool,
    /// How many threads carry calls over HTTP, up to 1024 [default: half of the cores, at least 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum ServeTransport {
    Stdio,
    #[value(alias = "http")]
    StreamableHttp,
    Sse,
}
