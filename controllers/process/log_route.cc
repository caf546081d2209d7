#include <absl/strings/str_join.h>

#include <algorithm>
#include <condition_variable>
#include <limits>
#include <mutex>

#include "api/net/pipe.h"
#include "controllers/process/log_reader.h"
#include "controllers/process/routes.h"
#include "controllers/process/wire.h"

namespace keelson::process {
namespace {

// A follower looks again soon after it has seen output, and less often the longer it sees none.
constexpr std::chrono::milliseconds shortest_log_pause(5);
constexpr std::chrono::milliseconds longest_log_pause(200);

resource::Reply<std::string> chosen_program(const RouteCall& call, const Process::Spec& spec) {
  std::vector<std::string> names{shim::main_program};
  for (const Sidecar& sidecar : spec.sidecars) names.push_back(sidecar.name);
  std::string asked = call.exchange->request().query("program").value_or(names.front());
  if (std::ranges::find(names, asked) != names.end()) return asked;
  return resource::refuse(resource::Reason::bad_request,
                          fmt::format("Process {} has no such program; choose one of: {}",
                                      call.ref.name, absl::StrJoin(names, ", ")));
}

enum class Outlook { more, ended, moved };

// Whether more output can come here. It cannot once the Process has ended for good, or is gone.
Outlook outlook_of(const RouteCall& call, const controllers::Metadata& followed) {
  if (call.machine.is_supervised(followed.key()).value_or(true)) return Outlook::more;
  const auto now = call.process();
  if (!now)
    return now.error().reason == resource::Reason::not_found ? Outlook::ended : Outlook::more;
  if (now->metadata.uid != followed.uid) return Outlook::ended;
  if (!now->status.node.empty() && now->status.node != call.node) return Outlook::moved;
  const Phase phase = now->status.phase;
  const bool has_ended = (phase == Phase::succeeded || phase == Phase::failed) &&
                         now->observed_generation == now->metadata.generation;
  return has_ended ? Outlook::ended : Outlook::more;
}

// Sends what has been written so far. False if the stream cannot go on.
bool send_available(LogReader& reader, net::Pipe& pipe, int64_t up_to) {
  while (reader.offset() < up_to) {
    const auto bytes = reader.read();
    if (!bytes) return false;
    if (bytes->empty()) break;
    if (!pipe.write(*bytes)) return false;
  }
  return true;
}

bool follow_log(const RouteCall& call, const controllers::Metadata& followed, LogReader& reader,
                net::Pipe& pipe, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  auto pause = shortest_log_pause;
  while (!stop.stop_requested()) {
    const Outlook outlook = outlook_of(call, followed);
    const int64_t before = reader.offset();
    if (!send_available(reader, pipe, std::numeric_limits<int64_t>::max())) return false;
    if (outlook != Outlook::more) return outlook == Outlook::ended;
    pause = reader.offset() > before ? shortest_log_pause : std::min(2 * pause, longest_log_pause);
    sleeper.wait_for(lock, stop, pause, [] { return false; });
  }
  return false;
}

}  // namespace

std::shared_ptr<net::Pipe> respond_with_log(const net::ExchangePtr& exchange, int64_t offset,
                                            const std::string& uid, const std::string& node) {
  net::Response head = net::make_response(200, "text/plain", {});
  head.headers.add("x-content-type-options", "nosniff");
  head.headers.add(log_offset_header, std::to_string(offset));
  head.headers.add(log_uid_header, uid);
  head.headers.add(log_node_header, node);
  return net::respond_piped(exchange, std::move(head));
}

resource::Reply<> serve_log(const RouteCall& call, const std::stop_token& stop) {
  const net::Request& request = call.exchange->request();
  if (request.method != "GET") {
    return resource::refuse(resource::Reason::method_not_allowed, "a log can only be read");
  }
  KEELSON_LET(offset, call.count("offset"));
  KEELSON_LET(tail_lines, call.count("tailLines"));
  KEELSON_LET(process, call.process());
  const controllers::Metadata& metadata = process.metadata;
  // Each node keeps a log of its own.
  if (request.query("node").value_or(call.node) != call.node) offset = 0;
  KEELSON_LET(program, chosen_program(call, process.spec));

  LogReader reader(call.machine.directory(metadata.key()) / shim::logs_directory / program);
  if (tail_lines && !offset) {
    reader.seek_last_lines(*tail_lines);
  } else {
    reader.seek(offset.value_or(0));
  }
  const auto pipe = respond_with_log(call.exchange, reader.offset(), metadata.uid, call.node);
  const std::stop_callback release_writer(stop, [&] { pipe->abandon(); });

  // Where bytes are missing, or go on elsewhere, the reply is broken off, so that the client asks
  // again.
  const bool whole = call.flag("follow") ? follow_log(call, metadata, reader, *pipe, stop)
                                         : send_available(reader, *pipe, reader.end());
  if (whole) {
    pipe->finish();
  } else {
    pipe->fail();
  }
  return {};
}

}  // namespace keelson::process
