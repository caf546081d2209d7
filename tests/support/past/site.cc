#include "tests/support/past/site.h"

#include "store/backup/backup.h"

namespace keelson::test {
namespace {

using Describe = std::string (*)(const Entry&);

std::string value_of(const Entry& entry) { return entry.value; }

std::string content_of(const Entry& entry) {
  return fmt::format("version {}, created {}, lease {}: {}", entry.version, entry.create_revision,
                     entry.lease.value, entry.value);
}

Values describe_all(const Store& store, Describe describe) {
  Values all;
  for (const Entry& entry : must(store.range({.keys = KeyRange::all()})).entries) {
    all[entry.key] = describe(entry);
  }
  return all;
}

Values describe_all(const Image& image, Describe describe) {
  Values all;
  must(image.scan([&](const Entry& entry) -> Result<> {
    if (all.emplace(entry.key, describe(entry)).second) return {};
    return fail(Code::internal, "the image has {} twice", entry.key);
  }));
  return all;
}

}  // namespace

Values values_of(const Store& store) { return describe_all(store, value_of); }
Values values_of(const Image& image) { return describe_all(image, value_of); }
Contents contents_of(const Store& store) { return describe_all(store, content_of); }
Contents contents_of(const Image& image) { return describe_all(image, content_of); }

std::map<std::string, size_t> files_under(const Path& root) {
  std::map<std::string, size_t> found;
  for (const auto& item : std::filesystem::recursive_directory_iterator(root)) {
    found[item.path().lexically_relative(root)] =
        item.is_regular_file() ? std::hash<std::string>()(read_file(item.path())) : 0;
  }
  return found;
}

void copy_over(const Path& from, const Path& to) {
  std::filesystem::remove_all(to);
  std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
}

Site::Site()
    : options{.directory = scratch / "data",
              .write_buffer_bytes = size_t{256} << 10,
              .reserve_bytes = size_t{64} << 10,
              .clock = clock},
      archive{.directory = scratch / "archive", .ship_interval = std::chrono::hours(1)} {}

Store& Site::open() {
  close();
  store = must(open_store(options));
  return *store;
}

void Site::close() {
  archiver.reset();
  store.reset();
}

void Site::destroy() {
  close();
  std::filesystem::remove_all(options.directory);
}

Archiver& Site::start_archiver() {
  archiver = keelson::start_archiver(*store, archive);
  return *archiver;
}

Revision Site::put(std::string key, std::string value, LeaseId lease) {
  return must(store->commit(Txn{}.put(std::move(key), std::move(value), lease))).revision;
}

Revision Site::erase(std::string key) {
  return must(store->commit(Txn{}.erase(std::move(key)))).revision;
}

void Site::put_many(std::string_view prefix, int count, const std::string& value) {
  constexpr size_t commit_keys = 500;
  Txn txn;
  for (int index = 0; index < count; ++index) {
    txn.success.emplace_back(Put{.key = fmt::format("{}{}", prefix, index), .value = value});
    if (txn.success.size() == commit_keys || index + 1 == count) {
      must(store->commit(std::exchange(txn, {})));
    }
  }
}

Path Site::backup(std::string_view name) {
  must(save_image(options.files, scratch / name, *must(image_of(*store))));
  return scratch / name;
}

Result<RestoreReport> Site::restore(const Source& source) {
  close();
  return restore_from(source, restore_options());
}

RestoreOptions Site::restore_options() const {
  return {.directory = options.directory, .replace = true, .files = options.files, .clock = clock};
}

}  // namespace keelson::test
