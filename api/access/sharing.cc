#include "api/access/sharing.h"

#include <absl/strings/escaping.h>

#include <condition_variable>
#include <mutex>

#include "api/access/x509.h"
#include "store/backup/sha256.h"

namespace keelson::access {
namespace {

constexpr std::chrono::seconds look_interval{1};

// The events only say when to look. A watch that has ended is made again.
void drain_token_watch(Kv& kv, std::unique_ptr<Watcher>& watcher, const Wake& wake) {
  if (!watcher) {
    auto made = kv.watch({.keys = {std::string(tokens_key), {}}}, wake);
    if (made) watcher = std::move(*made);
  }
  while (watcher) {
    const Result<WatchUpdate> update = watcher->poll();
    if (update && !update->compacted && !update->more) return;
    if (!update || update->compacted) watcher.reset();
  }
}

}  // namespace

Result<std::string> share_authority(Kv& kv, const Path& directory) {
  const Files files;
  const Path file = directory / "ca.pem";
  const bool has_own = files.exists(file);
  KEELSON_LET(offered, has_own ? files.read(file) : make_authority_pair());
  if (const auto sound = certificate_of(offered); !sound) {
    return fail(Code::corrupt, "{} is damaged: {}. Delete it to take the other instances'",
                file.string(), sound.error().message);
  }
  const std::string key(authority_key);
  Txn txn = Txn{}.if_unchanged(key, {}).put(key, offered);
  txn.failure.emplace_back(Range{.keys = {key, {}}});
  // Together, or an instance with no files could make a list that counts as newer.
  if (files.exists(directory / "tokens.json")) {
    KEELSON_LET(tokens, files.read(directory / "tokens.json"));
    if (!has_own) {
      return fail(Code::failed_precondition,
                  "{} holds tokens but no ca.pem; put that back, or move the folder aside",
                  directory.string());
    }
    KEELSON_LET(stored, kv.get(tokens_key));
    if (!stored) txn.success.emplace_back(Put{std::string(tokens_key), std::move(tokens)});
  }
  KEELSON_LET(outcome, kv.commit(std::move(txn)));
  std::string shared =
      outcome.succeeded ? offered : std::get<RangeOutcome>(outcome.ops.at(0)).entries.at(0).value;
  if (!has_own) {
    KEELSON_TRY(files.replace(file, shared));
  } else if (shared != offered) {
    return fail(Code::failed_precondition,
                "the instances on this store have another authority than {}. Check --store. To "
                "join them anyway, move {} aside; its tokens and kubeconfigs then stop working",
                file.string(), directory.string());
  }
  return shared;
}

std::string instance_secret(std::string_view authority_pair) {
  Sha256 hash;
  hash.add("keelson instance\n");
  hash.add(authority_pair);
  return "keelson_" + absl::WebSafeBase64Escape(hash.finish());
}

std::jthread follow_tokens(Kv& kv, std::function<void()> look) {
  return std::jthread([&kv, look = std::move(look)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool woken = false;
    const Wake wake = [&] {
      const std::lock_guard lock(mutex);
      woken = true;
      changed.notify_one();
    };
    std::unique_ptr<Watcher> watcher;
    while (!stop.stop_requested()) {
      drain_token_watch(kv, watcher, wake);
      if (!stop.stop_requested()) look();
      std::unique_lock lock(mutex);
      changed.wait_for(lock, stop, look_interval, [&] { return woken; });
      woken = false;
    }
  });
}

}  // namespace keelson::access
