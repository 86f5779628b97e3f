// The format: the header's length as 8 little-endian bytes, the header as JSON, then the tensors'
// bytes, which must fill the rest of the file without gaps or overlaps.

#include "src/io/safetensors.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kernels/message.hpp"
#include "src/io/elements.hpp"
#include "src/io/file.hpp"
#include "src/io/json.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::io {
namespace {

using Kind = ElementType::Kind;

struct Entry {
    std::string name;
    ElementType type;
    Shape shape;
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

std::int64_t natural_number(const Json& value) {
    if (!value.is_number_unsigned() || value.get<std::int64_t>() < 0)
        throw FileError("shapes and offsets must be whole numbers");
    return value.get<std::int64_t>();
}

Entry read_entry(const std::string& name, const Json& description) {
    static const std::map<std::string, ElementType> types{{"F16", {Kind::real, 2}},
                                                          {"F32", {Kind::real, 4}},
                                                          {"F64", {Kind::real, 8}},
                                                          {"BF16", {Kind::brain_real, 2}},
                                                          {"BOOL", {Kind::unsigned_integer, 1}},
                                                          {"I8", {Kind::signed_integer, 1}},
                                                          {"I16", {Kind::signed_integer, 2}},
                                                          {"I32", {Kind::signed_integer, 4}},
                                                          {"I64", {Kind::signed_integer, 8}},
                                                          {"U8", {Kind::unsigned_integer, 1}},
                                                          {"U16", {Kind::unsigned_integer, 2}},
                                                          {"U32", {Kind::unsigned_integer, 4}},
                                                          {"U64", {Kind::unsigned_integer, 8}}};
    const auto type = types.find(description.at("dtype").get<std::string>());
    if (type == types.end())
        throw FileError(message("the type ", description.at("dtype").dump(), " is not supported"));
    const Json& offsets = description.at("data_offsets");
    Entry entry{
        name, type->second, {}, natural_number(offsets.at(0)), natural_number(offsets.at(1))};
    for (const Json& extent : description.at("shape"))
        entry.shape.push_back(natural_number(extent));
    if (entry.end - entry.begin != entry.shape.size() * entry.type.bytes) {
        throw FileError(
            message("its ", entry.end - entry.begin, " bytes do not fit its shape ", entry.shape));
    }
    return entry;
}

std::string read_header(InputFile& file) {
    std::uint64_t length = 0;
    file.read(&length, sizeof length, "its first 8 bytes");
    if (length > limits::json_bytes) {
        if ((length & 0xFFFFU) == 0x4B50U) {  // "PK"
            file.fail(
                "this is a zip archive, as torch.save writes; use "
                "safetensors.torch.save_file(flow.state_dict(), path)");
        }
        file.fail(message("not a safetensors file: its header would be ", length,
                          " bytes, and the limit is ", limits::json_bytes));
    }
    std::string header(length, ' ');
    file.read(header.data(), length, "its header");
    return header;
}

/// In the order of their bytes.
std::vector<Entry> read_entries(const InputFile& file, const std::string& text, Archive& archive) {
    std::vector<Entry> entries;
    std::string place = "header";
    try {
        const std::shared_ptr<Json> header = parse_json(text);
        if (!header->is_object()) throw FileError("not a JSON object");
        for (const auto& [name, value] : header->items()) {
            place = message("tensor \"", name, '"');
            if (name != "__metadata__") {
                entries.push_back(read_entry(name, value));
            } else if (!value.is_null()) {
                value.get_to(archive.metadata);
            }
        }
    } catch (const Error& error) {
        file.fail(message("bad safetensors ", place, ": ", error.what()));
    } catch (const Json::exception& error) {
        file.fail(message("bad safetensors ", place, ": ", error.what()));
    }
    std::ranges::sort(entries, {},
                      [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    return entries;
}

template <class T>
void write_values(OutputFile& file, const std::vector<double>& values) {
    const std::vector<T> stored(values.begin(), values.end());
    file.write({reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(T)});
}

}  // namespace

Archive read_safetensors(const std::filesystem::path& path) {
    InputFile file(path);
    Archive archive;
    const std::string header = read_header(file);
    const std::vector<Entry> entries = read_entries(file, header, archive);

    const std::int64_t available = file.size() - 8 - std::ssize(header);
    std::int64_t position = 0;
    std::int64_t numbers = 0;
    for (const Entry& entry : entries) {
        if (entry.begin != position)
            file.fail(message("the tensor \"", entry.name,
                              "\" overlaps the one before, or leaves a gap"));
        position = entry.end;
        if (file.size() >= 0 && position > available)
            file.fail(
                message("the file is truncated: it ends inside the tensor \"", entry.name, '"'));
        numbers += entry.shape.size();  // a checkpoint holds each parameter several times over
        if (numbers > 6 * limits::parameters)
            file.fail(message("the tensors hold more than ", 6 * limits::parameters, " numbers"));
    }
    if (position < available)
        file.fail(message(available - position, " bytes follow the last tensor"));

    for (const Entry& entry : entries) {
        std::vector<std::byte> stored(entry.end - entry.begin);
        file.read(stored.data(), stored.size(), message("the tensor \"", entry.name, '"'));
        nn::Record& record =
            archive.tensors[entry.name] = {entry.shape, std::vector<double>(entry.shape.size())};
        decode(entry.type, stored.data(), entry.shape.size(), record.values.data());
        if (entry.type.kind == Kind::real && entry.type.bytes == 8) archive.dtype = DType::float64;
    }
    return archive;
}

void write_safetensors(const std::filesystem::path& path, const Archive& archive) {
    struct Stored {
        const char* type;
        std::int64_t bytes;
        void (*write)(OutputFile&, const std::vector<double>&);
    };
    const auto stored_as = [&](const nn::Record& record) -> Stored {
        if (record.kind == nn::Record::Kind::integer) return {"I64", 8, write_values<std::int64_t>};
        if (record.kind == nn::Record::Kind::boolean)
            return {"BOOL", 1, write_values<std::uint8_t>};
        return archive.dtype == DType::float32 ? Stored{"F32", 4, write_values<float>}
                                               : Stored{"F64", 8, write_values<double>};
    };
    // The widest types go first, so that every tensor is aligned for readers that map the file.
    std::vector<const nn::Records::value_type*> order;
    for (const auto& item : archive.tensors) order.push_back(&item);
    std::ranges::stable_sort(order, std::greater{},
                             [&](const auto* item) { return stored_as(item->second).bytes; });

    Json header{{"__metadata__", archive.metadata}};
    std::int64_t position = 0;
    for (const auto* item : order) {
        const auto& [name, record] = *item;
        const std::int64_t end = position + record.shape.size() * stored_as(record).bytes;
        header[name] = {{"dtype", stored_as(record).type},
                        {"shape", std::vector(record.shape.begin(), record.shape.end())},
                        {"data_offsets", {position, end}}};
        position = end;
    }
    std::string text = header.dump();
    text.resize(kernels::round_up<std::size_t>(text.size(), 8), ' ');
    const std::uint64_t length = text.size();
    if (length > limits::json_bytes)
        throw FileError(
            message(path.string(), ": the header would pass ", limits::json_bytes, " bytes"));

    if (path.empty()) throw FileError("cannot write a model to an empty path");
    OutputFile file(path);
    file.write({reinterpret_cast<const char*>(&length), sizeof length});
    file.write(text);
    for (const auto* item : order) stored_as(item->second).write(file, item->second.values);
    file.commit();
}

}  // namespace flowgpu::io
