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

// Whether no more output can come: the Process has ended for good, or is gone.
bool has_last_output(const RouteCall& call, const controllers::Metadata& followed) {
  if (call.machine.is_supervised(followed.key()).value_or(true)) return false;
  const auto now = call.process();
  if (!now) return now.error().reason == resource::Reason::not_found;
  const Phase phase = now->status.phase;
  return now->metadata.uid != followed.uid ||
         ((phase == Phase::succeeded || phase == Phase::failed) &&
          now->observed_generation == now->metadata.generation);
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
    const bool last = has_last_output(call, followed);
    const int64_t before = reader.offset();
    if (!send_available(reader, pipe, std::numeric_limits<int64_t>::max())) return false;
    if (last) return true;
    pause = reader.offset() > before ? shortest_log_pause : std::min(2 * pause, longest_log_pause);
    sleeper.wait_for(lock, stop, pause, [] { return false; });
  }
  return false;
}

}  // namespace

resource::Reply<> serve_log(const RouteCall& call, const std::stop_token& stop) {
  const net::Request& request = call.exchange->request();
  if (request.method != "GET") {
    return resource::refuse(resource::Reason::method_not_allowed, "a log can only be read");
  }
  KEELSON_LET(offset, call.count("offset"));
  KEELSON_LET(tail_lines, call.count("tailLines"));
  KEELSON_LET(process, call.process());
  const controllers::Metadata& metadata = process.metadata;
  if (request.query("uid").value_or(metadata.uid) != metadata.uid) {
    return resource::not_found(call.ref);
  }
  KEELSON_LET(program, chosen_program(call, process.spec));

  LogReader reader(call.machine.directory(metadata.key()) / shim::logs_directory / program);
  if (tail_lines && !offset) {
    reader.seek_last_lines(*tail_lines);
  } else {
    reader.seek(offset.value_or(0));
  }
  net::Response head = net::make_response(200, "text/plain", {});
  head.headers.add("x-content-type-options", "nosniff");
  head.headers.add(log_offset_header, std::to_string(reader.offset()));
  head.headers.add(log_uid_header, metadata.uid);
  const auto pipe = net::respond_piped(call.exchange, std::move(head));
  const std::stop_callback release_writer(stop, [&] { pipe->abandon(); });

  // Where bytes are missing the reply is broken off, so that the client asks again and is told.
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
