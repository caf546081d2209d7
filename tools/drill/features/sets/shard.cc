// The workload `shard`: a sharded store that is written to for as long as it runs.
//
// A key is a file in a replica's volume. The drill's shared directory holds what a client would
// know: `members/NAME` names each member's volume, and `acknowledged` lists the keys that were
// written. Between `jam` and `unjam`, a drain moves nothing. `delayed-jam` lets it take one more
// turn first, so that a drill can catch it half way.
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>

#include "store/descriptor.h"
#include "store/files.h"
#include "tools/drill/engine/registry.h"
#include "tools/drill/features/sets/scaling_story.h"

namespace keelson::drill {
namespace {

constexpr std::chrono::milliseconds between_writes(50);
constexpr int keys_at_once = 4;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Holds the directory's lock, unless it cannot be had.
Descriptor lock_directory(const Path& directory, int how) {
  Descriptor file(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return file && ::flock(file.get(), how) == 0 ? std::move(file) : Descriptor();
}

class Shard {
 public:
  explicit Shard(Path shared) : shared_(std::move(shared)) {}

  Result<> serve() const {
    KEELSON_TRY(files_.make_directories(volume_ / "keys"));
    const Descriptor alive = lock_directory(volume_, LOCK_EX);
    for (int count = 0;; ++count) {
      KEELSON_TRY(write(fmt::format("{}.{}.{}", name_, ::getpid(), count)));
      std::this_thread::sleep_for(between_writes);
    }
  }

  Result<> join() const {
    const Descriptor lock = take_turn();
    if (files_.exists(volume_ / "removed")) {
      return fail(Code::failed_precondition, "it was started on the data of a removed member");
    }
    KEELSON_TRY(files_.make_directories(shared_ / "members"));
    KEELSON_TRY(files_.make_directories(volume_ / "keys"));
    return files_.replace(shared_ / "members" / name_, volume_.native());
  }

  // It hands over a few keys at a time, and a third of a large backlog, to the first peer.
  Result<> drain() const {
    const Descriptor lock = take_turn();
    KEELSON_TRY(files_.replace(volume_ / "draining", ""));
    KEELSON_LET(keys, files_.list(volume_ / "keys"));
    const std::string peers = variable("KEELSON_PEERS");
    if (!peers.empty() && !files_.exists(shared_ / "stuck")) {
      KEELSON_LET(heir, files_.read(shared_ / "members" / peers.substr(0, peers.find(' '))));
      for (size_t left = std::min(keys.size(), keys_at_once + keys.size() / 3); left > 0; --left) {
        KEELSON_TRY(
            files_.rename(volume_ / "keys" / keys.back(), Path(heir) / "keys" / keys.back()));
        keys.pop_back();
      }
      if (files_.exists(shared_ / "sticking")) {
        KEELSON_TRY(files_.rename(shared_ / "sticking", shared_ / "stuck"));
      }
    }
    fmt::print("{}\n", keys.size());
    return {};
  }

  Result<> undrain() const { return files_.remove_all(volume_ / "draining"); }

  Result<> remove() const {
    const Descriptor lock = take_turn();
    KEELSON_TRY(files_.replace(volume_ / "removed", ""));
    return files_.remove_all(shared_ / "members" / name_);
  }

  Result<> jam() const { return files_.replace(shared_ / "stuck", ""); }
  Result<> delayed_jam() const { return files_.replace(shared_ / "sticking", ""); }
  Result<> unjam() const { return files_.remove_all(shared_ / "stuck"); }

  // A key is served if it is in the volume of a member whose program runs.
  Result<Json> audit() const {
    const Descriptor lock = take_turn();
    std::set<std::string> served;
    Json held = Json::object();
    Json draining = Json::array();
    for (const std::string& name : files_.list(shared_ / "members").value_or(Words())) {
      KEELSON_LET(text, files_.read(shared_ / "members" / name));
      const Path volume = text;
      if (!files_.exists(volume) || lock_directory(volume, LOCK_SH | LOCK_NB)) continue;
      KEELSON_LET(keys, files_.list(volume / "keys"));
      served.insert(keys.begin(), keys.end());
      held[name] = keys.size();
      if (files_.exists(volume / "draining")) draining.push_back(name);
    }
    const Words written =
        absl::StrSplit(files_.read(shared_ / "acknowledged").value_or(""), '\n', absl::SkipEmpty());
    const auto lost =
        std::ranges::count_if(written, [&](auto& key) { return !served.contains(key); });
    return Json{
        {"acknowledged", written.size()}, {"lost", lost}, {"keys", held}, {"draining", draining}};
  }

 private:
  [[nodiscard]] Descriptor take_turn() const { return lock_directory(shared_, LOCK_EX); }

  Result<> write(const std::string& key) const {
    const Descriptor lock = take_turn();
    if (!files_.exists(shared_ / "members" / name_) || files_.exists(volume_ / "draining"))
      return {};
    KEELSON_TRY(files_.create(volume_ / "keys" / key));
    std::ofstream(shared_ / "acknowledged", std::ios::app) << key << '\n';
    return {};
  }

  const Files files_;
  const Path shared_;
  const Path volume_ = variable("KEELSON_VOLUME");
  const std::string name_ = variable("KEELSON_NAME");
};

Result<int> run_shard(const Words& words) {
  const std::map<std::string, Result<> (Shard::*)() const> verbs = {
      {"serve", &Shard::serve},   {"join", &Shard::join},
      {"drain", &Shard::drain},   {"undrain", &Shard::undrain},
      {"remove", &Shard::remove}, {"jam", &Shard::jam},
      {"unjam", &Shard::unjam},   {"delayed-jam", &Shard::delayed_jam}};
  const auto verb = words.size() == 2 ? verbs.find(words[1]) : verbs.end();
  if (verb == verbs.end()) {
    return fail(
        Code::invalid_argument,
        "run: shard SHARED_DIRECTORY serve|join|drain|undrain|remove|jam|delayed-jam|unjam");
  }
  if (variable("KEELSON_VOLUME").empty() && !words[1].ends_with("jam")) {
    return fail(Code::invalid_argument, "shard {} runs only in a ProcessSet", words[1]);
  }
  KEELSON_TRY((Shard(words[0]).*verb->second)());
  return 0;
}

}  // namespace

void add_sets(Registry& registry) {
  registry.stories["scaling"] = scaling_story;
  registry.workloads["shard"] = run_shard;
  registry.facts["shards"] = [](Drill& drill, const Question& /*question*/) {
    return Shard(drill.shared()).audit();
  };
}

}  // namespace keelson::drill
