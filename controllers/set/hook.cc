#include "controllers/set/hook.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "controllers/leader/leadership.h"
#include "controllers/reach/reach.h"
#include "controllers/runtime/guarded_call.h"

namespace keelson::set {
namespace {

using Variables = std::map<std::string, std::string>;

constexpr std::chrono::seconds shortest_default_timeout(30);
constexpr std::chrono::milliseconds watch_period(100);
constexpr size_t max_quoted_bytes = 300;
// A command and its variables reach the shim in one packet of 64 KiB.
constexpr size_t max_peer_bytes = size_t{32} * 1024;

// The end of some output, as one line of ASCII.
std::string excerpt(std::string_view output) {
  std::string text(output.substr(output.size() - std::min(output.size(), max_quoted_bytes)));
  absl::RemoveExtraAsciiWhitespace(&text);
  std::ranges::replace(text, '\n', ' ');
  std::ranges::replace_if(text, [](unsigned char byte) { return !absl::ascii_isprint(byte); }, '?');
  return text;
}

bool is_number(const std::string& text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char byte) { return absl::ascii_isdigit(byte); });
}

std::string port_suffix(const std::string& port) {
  return absl::AsciiStrToUpper(absl::StrReplaceAll(port, {{"-", "_"}}));
}

std::string address_of(const Member& member, const std::string& port) {
  const auto found = member.ports.find(port);
  if (found == member.ports.end()) return "-";
  const bool is_ipv6 = member.host.find(':') != std::string::npos;
  return fmt::format("{}{}{}:{}", is_ipv6 ? "[" : "", member.host, is_ipv6 ? "]" : "",
                     found->second);
}

// Each is a list with a word for each peer, in the same order.
Variables peer_variables(const Membership& membership) {
  Variables lists = {{"KEELSON_PEERS", ""}, {"KEELSON_PEER_HOSTS", ""}};
  for (const auto& [port, number] : membership.replica.ports) {
    lists["KEELSON_PEERS_" + port_suffix(port)];
  }
  size_t bytes = 0;
  const auto add = [&](const std::string& list, const std::string& word) {
    std::string& words = lists[list];
    words.append(words.empty() ? "" : " ").append(word);
    bytes += word.size() + 1;
  };
  for (const Member& peer : membership.peers) {
    if (bytes > max_peer_bytes) break;
    add("KEELSON_PEERS", peer.name);
    add("KEELSON_PEER_HOSTS", peer.host);
    for (const auto& [port, number] : membership.replica.ports) {
      add("KEELSON_PEERS_" + port_suffix(port), address_of(peer, port));
    }
  }
  return lists;
}

Variables variables_for(const Membership& membership) {
  Variables variables = peer_variables(membership);
  variables["KEELSON_PEER_COUNT"] = std::to_string(membership.peers.size());
  variables["KEELSON_REPLICAS"] = std::to_string(membership.replicas);
  variables["KEELSON_MEMBER"] = membership.replica.name;
  variables["KEELSON_MEMBER_HOST"] = membership.replica.host;
  for (const auto& [port, number] : membership.replica.ports) {
    variables["KEELSON_MEMBER_" + port_suffix(port) + "_ADDRESS"] =
        address_of(membership.replica, port);
  }
  return variables;
}

// Only the replica's machine knows all its variables, so $(NAME) is left to a shell there. The
// user's text reaches that shell as arguments, and never as part of its script.
std::vector<std::string> command_line(const std::vector<std::string>& command,
                                      const Variables& variables) {
  static const RE2 reference(R"((?s)(.*?)(\$?)\$\(([A-Za-z_]\w*)\))");
  std::vector<std::string> pieces;
  const auto argument = [&](std::string text) {
    pieces.push_back(std::move(text));
    return fmt::format("${{{}}}", pieces.size());
  };
  std::string script = "exec";
  for (const std::string& word : command) {
    script += " \"";
    re2::StringPiece rest(word);
    std::string before;
    std::string escape;
    std::string name;
    while (RE2::Consume(&rest, reference, &before, &escape, &name)) {
      script += argument(before);
      const std::string as_text = argument(fmt::format("$({})", name));
      script += escape.empty() ? fmt::format("${{{}-{}}}", name, as_text) : as_text;
    }
    script.append(argument(std::string(rest.data(), rest.size()))).append("\"");
  }
  std::vector<std::string> words = {"/usr/bin/env"};
  for (const auto& [name, value] : variables) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), {"/bin/sh", "-c", script, "hook"});
  words.insert(words.end(), pieces.begin(), pieces.end());
  return words;
}

class Caller {
 public:
  Caller(const Job& job, const SetOptions& options, std::stop_token stop)
      : job_(job), options_(options), stop_(std::move(stop)), term_(present_term()) {}

  Outcome run() const {
    Outcome outcome;
    if (job_.drain && job_.id.task != Task::undrain) {
      const Result<uint64_t> remaining = drain(*job_.drain);
      if (remaining) {
        outcome.remaining = *remaining;
      } else if (!job_.may_be_removed) {
        outcome.failure = complaint(Task::drain, remaining.error());
      }
      if (!outcome.is_done()) {
        outcome.is_turned_back = job_.id.task == Task::remove;
        return outcome;
      }
    }
    if (const Result<> done = call_hook(); !done) {
      outcome.failure = complaint(job_.id.task, done.error());
    }
    return outcome;
  }

 private:
  [[nodiscard]] std::string complaint(Task task, const Error& error) const {
    return fmt::format("the {} hook of {} failed: {}", name_of(task), job_.membership.replica.name,
                       error.message);
  }

  static std::chrono::seconds timeout_of(const Drain& drain) {
    return drain.timeout.value_or(std::max(drain.stall_timeout, shortest_default_timeout));
  }

  [[nodiscard]] Result<uint64_t> drain(const Drain& drain) const {
    if (!drain.handler.empty()) return call_handler(drain, &Drainer::drain);
    KEELSON_LET(printed, execute({drain.command, timeout_of(drain)}, job_.membership.replica));
    // It may say as much as it likes on standard error.
    if (printed.output.size() >= reach::max_kept_output_bytes) {
      return fail(Code::too_large, "it printed {} bytes or more", reach::max_kept_output_bytes);
    }
    return parse_amount(printed.output);
  }

  [[nodiscard]] Result<> call_hook() const {
    if (job_.id.task == Task::undrain && job_.drain) {
      KEELSON_TRY(call_handler(*job_.drain, &Drainer::undrain));
    }
    if (job_.hook) KEELSON_TRY(execute(*job_.hook, job_.beside));
    return {};
  }

  [[nodiscard]] std::optional<leader::Term> present_term() const {
    return options_.leadership != nullptr ? options_.leadership->term() : leader::Term{};
  }
  // The next leader may have decided otherwise by now.
  [[nodiscard]] bool is_interrupted() const {
    return stop_.stop_requested() || !term_ || present_term() != term_;
  }

  // Gives `call` a token that stops it at the timeout, or when the job is interrupted.
  template <typename Call>
  auto watched(std::chrono::seconds timeout, Call call) const -> decltype(call(std::stop_token())) {
    if (is_interrupted()) return fail(Code::cancelled, "it was interrupted");
    std::stop_source halt;
    const std::stop_callback forward(stop_, [&halt] { halt.request_stop(); });
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    const std::jthread watcher([&](const std::stop_token& done) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any never;
      while (!never.wait_for(lock, done, watch_period, [&] { return done.stop_requested(); })) {
        if (is_interrupted() || std::chrono::steady_clock::now() >= deadline) halt.request_stop();
      }
    });
    auto result = controllers::guarded_call([&] { return call(halt.get_token()); });
    // What a call says when it was cut short counts for nothing.
    if (is_interrupted()) return fail(Code::cancelled, "it was interrupted");
    if (halt.stop_requested() || (!result && std::chrono::steady_clock::now() >= deadline)) {
      return fail(Code::timeout, "it did not end within {} s", timeout.count());
    }
    if (!result) return fail(result.error().code, "{}", excerpt(result.error().message));
    return result;
  }

  template <typename T>
  Result<T> call_handler(const Drain& drain,
                         Result<T> (Drainer::*call)(const Membership&,
                                                    const std::stop_token&)) const {
    const auto found = options_.drainers.find(drain.handler);
    if (found == options_.drainers.end()) {
      return fail(Code::not_found, "this server has no drain handler named {}", drain.handler);
    }
    return watched(timeout_of(drain), [&](const std::stop_token& stop) {
      return (*found->second.*call)(job_.membership, stop);
    });
  }

  [[nodiscard]] Result<reach::Outcome> execute(const Hook& hook, const Member& beside) const {
    auto ended = watched(hook.timeout, [&](const std::stop_token& stop) {
      return options_.reach->run(
          {{job_.membership.ns, beside.name}, beside.uid, beside.node},
          {command_line(hook.command, variables_for(job_.membership)), hook.timeout, stop});
    });
    if (!ended) return ended;
    if (ended->exit_code == 0) return ended;
    const std::string said = excerpt(ended->errors.empty() ? ended->output : ended->errors);
    return fail(Code::failed_precondition, "it exited with {}{}{}", ended->exit_code,
                said.empty() ? "" : ": ", said);
  }

  const Job& job_;
  const SetOptions& options_;
  const std::stop_token stop_;
  const std::optional<leader::Term> term_;
};

}  // namespace

const char* name_of(Task task) {
  constexpr std::array names = {"bootstrap", "join", "drain", "undrain", "remove"};
  return names.at(static_cast<size_t>(task));
}

Outcome run_job(const Job& job, const SetOptions& options, const std::stop_token& stop) {
  return Caller(job, options, stop).run();
}

Result<uint64_t> parse_amount(std::string_view output) {
  std::vector<std::string> lines =
      absl::StrSplit(std::string(output), '\n', absl::SkipWhitespace());
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  if (lines.empty()) {
    return fail(Code::invalid_argument, "it printed nothing, and not how much remains");
  }
  int64_t amount = 0;
  // With a number for each shard, say, a last 0 would pass for the total.
  if (!is_number(lines.back()) || std::ranges::count_if(lines, is_number) > 1 ||
      !absl::SimpleAtoi(lines.back(), &amount)) {
    return fail(Code::invalid_argument, "it printed \"{}\", and not one whole number",
                excerpt(output));
  }
  return static_cast<uint64_t>(amount);
}

}  // namespace keelson::set
