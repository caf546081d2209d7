// `keelson edge`, which is a server that follows a hub, and `keelson location token`, which lets
// it.
#include "tools/cli/commands.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "api/access/access.h"
#include "controllers/placement/kinds.h"
#include "controllers/plane/control_plane.h"
#include "controllers/shim/posix.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"
#include "tools/client/session.h"
#include "tools/serve/serve.h"

namespace keelson::cli {
namespace {

struct LocationFlags {
  client::Target target;
  std::string name;
  std::chrono::seconds ttl = std::chrono::hours(24);
  std::string output;
};

Result<int> run_location_token(const LocationFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(location,
              session.client->find({controllers::type_of<placement::Location>(), {}, flags.name}));
  if (!location) {
    return fail(Code::not_found,
                "there is no Location named {:?}; apply one first, with its labels", flags.name);
  }
  KEELSON_LET(made,
              session.connection->post(
                  std::string(access::tokens_path),
                  {{"name", flags.name}, {"role", "site"}, {"ttlSeconds", flags.ttl.count()}}));
  if (!flags.output.empty()) {
    print(to_document(made, flags.output));
    return 0;
  }
  print(fmt::format("{}\n", resource::text_of(resource::member(made, "token"))));
  KEELSON_TRY(flush_output());
  note(fmt::format("It lets one site join as {}, until {}. At that site, run:", flags.name,
                   resource::text_of(resource::member(made, "expires"))));
  note("  keelson edge --data-dir DIR --hub HOST:PORT --token TOKEN");
  if (!made.contains("server")) note("The hub needs a --listen address first.");
  return 0;
}

void add_location_command(CLI::App& app) {
  const auto flags = std::make_shared<LocationFlags>();
  const std::string example =
      "Example:\n  keelson location token shop-17 --data-dir /var/lib/keelson > token";
  CLI::App& location = *app.add_subcommand("location", "Admit edge sites to a hub");
  location.require_subcommand(1)->footer(example);
  CLI::App& token =
      *location.add_subcommand("token", "Print a token with which one site can join as a Location");
  token.footer(example);
  token.add_option("name", flags->name, "The Location")->required()->check(not_empty);
  add_target_flags(token, flags->target);
  add_duration_flag(token, "--ttl", flags->ttl, "How long it can be used");
  add_output_flag(token, flags->output);
  on_run(token, [flags] { return run_location_token(*flags); });
}

void add_edge_command(CLI::App& app) {
  const auto options = std::make_shared<edge::Options>();
  CLI::App& command = *app.add_subcommand("edge", "Run a control plane that follows a hub");
  command.footer(
      "Example:\n"
      "  keelson location token shop-17 --data-dir /var/lib/keelson > token   # on the hub\n"
      "  keelson edge --data-dir /var/lib/keelson --hub hub.example.com:7443 --token-file token");
  command.add_option("--hub", options->hubs, "The hub; repeat it for each instance")
      ->type_name("HOST:PORT")
      ->delimiter(',')
      ->envname("KEELSON_HUB")
      ->required();
  CLI::Option* token =
      command
          .add_option("--token", options->token, "From `keelson location token`; needed only once")
          ->type_name("TOKEN")
          ->envname("KEELSON_JOIN_TOKEN");
  const auto read_token = [options](const std::string& file) {
    const std::optional<std::string> text = shim::read_path(file);
    if (!text)
      throw CLI::ValidationError(fmt::format("cannot read {}: {}", file, shim::errno_text()));
    options->token = *text;
  };
  command
      .add_option_function<std::string>("--token-file", read_token, "Read the token from this file")
      ->type_name("FILE")
      ->excludes(token);
  command
      .add_option(
          "--accept-hub", options->accept_hub,
          "Follow the hub with this store id in place of the present one, and remove what it "
          "does not send")
      ->type_name("ID")
      ->check(not_empty);
  make_serve_command(command, [options](PlaneOptions& plane) { plane.edge = *options; });
  // Nothing dials a site, so it need not take a well-known port.
  command.get_option("--listen")->default_val("127.0.0.1:0");
  command.get_option("--history-size")->remove_excludes(command.get_option("--store"));
  for (const char* name : {"--store", "--store-ca", "--store-cert", "--store-key", "--advertise",
                           "--leader-timeout"}) {
    if (CLI::Option* shared = command.get_option_no_throw(name)) shared->group("");
  }
}

}  // namespace

void add_edge_commands(CLI::App& app) {
  add_edge_command(app);
  add_location_command(app);
}

}  // namespace keelson::cli
