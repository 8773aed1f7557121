#include "server/wire/foreign.h"

#include <ctype.h>
#include <string.h>

#include "core/base/util.h"
#include "engine/files/npy.h"
#include "server/wire/json_read.h"
#include "server/wire/utf8.h"

#define CONVERT "load it and send each array as a .npy file (numpy.save)"
#define DECODE "decode it and send the samples as a .npy file (numpy.save)"
#define DECOMPRESS "decompress it first"
#define AT(offset, magic) offset, magic, sizeof(magic) - 1

/* Each magic has at least three bytes, so that bare elements hardly ever start with one. */
static const struct format {
    size_t offset;
    const char *magic;
    size_t magic_bytes;
    const char *name, *advice;
} formats[] = {
    {AT(0, "PK\3\4"), "a zip archive, such as .npz, .xlsx or a PyTorch file", CONVERT},
    {AT(257, "ustar"), "a tar archive", "unpack it first"},
    {AT(0, "7z\xbc\xaf"), "a 7-Zip archive", "unpack it first"},
    {AT(0, "\x1f\x8b\x08"), "a file compressed with gzip", DECOMPRESS},
    {AT(0, "\x28\xb5\x2f\xfd"), "a file compressed with Zstandard", DECOMPRESS},
    {AT(4, "1AY&SY"), "a file compressed with bzip2", DECOMPRESS},
    {AT(0, "\3757zXZ"), "a file compressed with xz", DECOMPRESS},
    {AT(0, "\x04\x22\x4d\x18"), "a file compressed with LZ4", DECOMPRESS},

    {AT(0, "\x89HDF"), "an HDF5 file, such as .h5 or NetCDF-4", CONVERT},
    {AT(0, "\x0e\x03\x13\x01"), "an HDF4 file", CONVERT},
    {AT(0, "CDF\1"), "a NetCDF file", CONVERT},
    {AT(0, "CDF\2"), "a NetCDF file", CONVERT},
    {AT(0, "CDF\5"), "a NetCDF file", CONVERT},
    {AT(0, "MATLAB"), "a MATLAB file", CONVERT},
    {AT(512, "\x89HDF"), "an HDF5 file", CONVERT},
    {AT(0, "SIMPLE  ="), "a FITS file", CONVERT},
    {AT(0, "GRIB"), "a GRIB file", CONVERT},
    {AT(0, "root\0"), "a ROOT file", CONVERT},
    {AT(0, "NRRD0"), "an NRRD file", CONVERT},
    {AT(128, "DICM"), "a DICOM file", CONVERT},
    {AT(344, "n+1\0"), "a NIfTI file", CONVERT},
    {AT(4, "n+2\0"), "a NIfTI file", CONVERT},
    {AT(0, "PAR1"), "a Parquet file", CONVERT},
    {AT(0, "ARROW1"), "an Arrow file", CONVERT},
    {AT(0, "FEA1"), "a Feather file", CONVERT},
    {AT(0, "Obj\1"), "an Avro file", CONVERT},
    {AT(0, "SQLite format"), "an SQLite database", CONVERT},
    {AT(0, "\xd0\xcf\x11\xe0"), "an Office file, such as .xls", CONVERT},
    {AT(0, "%%MatrixMarket"), "a Matrix Market file", CONVERT},
    {AT(3, "\0\0\0\0\0{\""), "a safetensors file", CONVERT},
    {AT(0, "GGUF"), "a GGUF file", CONVERT},
    {AT(0, "X\n\0\0\0\2\0"), "an R data file", CONVERT},
    {AT(0, "X\n\0\0\0\3\0"), "an R data file", CONVERT},
    {AT(0, "\x80\2cnumpy"), "a Python pickle", CONVERT},
    {AT(0, "\x80\3cnumpy"), "a Python pickle", CONVERT},
    {AT(0, "\x80\4\x95"), "a Python pickle", CONVERT},
    {AT(0, "\x80\5\x95"), "a Python pickle", CONVERT},

    {AT(0, "\x89PNG"), "a PNG image", DECODE},
    {AT(0, "\xff\xd8\xff\xe0"), "a JPEG image", DECODE},
    {AT(0, "\xff\xd8\xff\xe1"), "a JPEG image", DECODE},
    {AT(0, "\xff\xd8\xff\xdb"), "a JPEG image", DECODE},
    {AT(0, "GIF8"), "a GIF image", DECODE},
    {AT(0, "II*\0"), "a TIFF image", DECODE},
    {AT(0, "MM\0*"), "a TIFF image", DECODE},
    {AT(0, "II+\0"), "a BigTIFF image", DECODE},
    {AT(0, "MM\0+"), "a BigTIFF image", DECODE},
    {AT(0, "v/1\1"), "an OpenEXR image", DECODE},
    {AT(8, "WEBPVP8"), "a WebP image", DECODE},
    {AT(0, "RIFF"), "a WAV or other RIFF file", DECODE},
    {AT(0, "RIFX"), "a big-endian WAV file (RIFX)", DECODE},
    {AT(0, "RF64"), "an RF64 WAV file", DECODE},
    {AT(0, "BW64"), "a BW64 WAV file", DECODE},
    {AT(0, "riff\x2e\x91"), "a Wave64 file", DECODE},
    {AT(8, "AIFF"), "an AIFF file", DECODE},
    {AT(8, "AIFC"), "an AIFF file", DECODE},
    {AT(0, ".snd"), "an AU file", DECODE},
    {AT(0, "caff\0"), "a CAF file", DECODE},
    {AT(0, "fLaC"), "a FLAC file", DECODE},
    {AT(0, "OggS"), "an Ogg file", DECODE},
    {AT(0, "ID3\3"), "an MP3 file", DECODE},
    {AT(0, "ID3\4"), "an MP3 file", DECODE},
    {AT(4, "ftyp"), "an MP4 or HEIF file", DECODE},
};

static const struct format multipart = {
    .name = "a multipart form",
    .advice = "send it with its Content-Type, which gives the boundary"};

struct sample {
    const char *bytes;
    size_t length;
};

static struct sample sample_of(const char *bytes, size_t length)
{
    return (struct sample){length ? bytes : "", MIN(length, FOREIGN_SAMPLE_BYTES)};
}

static bool has_at(struct sample sample, size_t offset, const char *magic, size_t magic_bytes)
{
    return sample.length >= offset + magic_bytes &&
           memcmp(sample.bytes + offset, magic, magic_bytes) == 0;
}

static bool has_word(struct sample sample, const char *word)
{
    return memmem(sample.bytes, sample.length, word, strlen(word)) != NULL;
}

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const struct format *find_format(struct sample sample)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (has_at(sample, format->offset, format->magic, format->magic_bytes))
            return format;
    return has_at(sample, AT(0, "--")) && has_word(sample, "Content-") ? &multipart : NULL;
}

/* Text in a legacy encoding, or with a stray control character, has a few bytes that are out of
 * place. Numbers have many. In UTF-16 and UTF-32, zero bytes are in place. */
static bool is_text(struct sample sample, bool is_wide)
{
    size_t odd_bytes = 0, zero_bytes = 0;

    for (size_t i = is_wide ? 2 : 0, step; i < sample.length; i += MAX(step, 1)) {
        const unsigned char byte = (unsigned char)sample.bytes[i];

        step = byte < 0x80 ? isprint(byte) || is_one_of((char)byte, "\t\r\n")
                           : utf8_length(sample.bytes + i, sample.length - i);
        zero_bytes += byte == 0;
        odd_bytes += byte != 0 && step == 0;
    }
    if (is_wide)
        return zero_bytes > 0 && 8 * odd_bytes < sample.length - zero_bytes;
    return 8 * (odd_bytes + zero_bytes) < sample.length;
}

/* How many numbers there are, if there is nothing else but these separators; otherwise 0. */
static int count_numbers(struct sample sample, const char *separators)
{
    int count = 0;
    bool in_number = false;

    for (size_t i = 0; i < sample.length; i++) {
        if (isdigit((unsigned char)sample.bytes[i])) {
            count += !in_number;
            in_number = true;
        } else if (is_one_of(sample.bytes[i], separators)) {
            in_number = false;
        } else if (!is_one_of(sample.bytes[i], "+-.eE")) {
            return 0;
        }
    }
    return count;
}

/* Several numbers, perhaps under a line of headings. */
static bool is_table(struct sample sample)
{
    static const char separators[] = ",; \t\r\n";
    const char *line_end = memchr(sample.bytes, '\n', sample.length);

    if (count_numbers(sample, separators) > 1)
        return true;
    if (!line_end)
        return false;
    const struct sample headings = {sample.bytes, (size_t)(line_end - sample.bytes)};
    const struct sample rows = {line_end, sample.length - headings.length};
    return is_text(headings, false) && !is_one_of(sample.bytes[0], "[{") &&
           count_numbers(rows, separators) > 1;
}

static bool has_several_fields(struct sample sample)
{
    bool has_field = false, has_separator = false;

    for (size_t i = 0; i < sample.length; i++) {
        const bool is_field = isalnum((unsigned char)sample.bytes[i]);

        if (has_separator && is_field)
            return true;
        has_separator |= has_field && is_one_of(sample.bytes[i], ",; \t\r\n");
        has_field |= is_field;
    }
    return false;
}

static void refuse(const char *name, const char *advice, struct error *err)
{
    error_record(err, ERROR_INVALID_FORMAT, NULL,
                 "expected .npy, .npz, safetensors or JSON, but the body is %s; %s", name, advice);
}

static void refuse_unknown(struct error *err)
{
    refuse("binary data, or text, in no format that is known here",
           "if it is raw elements without any header, PUT it with ?dtype=float32&shape=2,3 to say "
           "what they are; otherwise " CONVERT,
           err);
}

/* Text that suggests JSON, however broken, leaves the parser's own message in place. */
static void explain_text(struct sample sample, struct error *err)
{
    enum { MAX_WORD_BYTES = 80 }; /* more than a mistyped number or name would have */
    const bool has_bracket = has_word(sample, "{") || has_word(sample, "[");
    const bool has_lines = has_word(sample, "\n"), has_fields = has_several_fields(sample);
    const bool is_long_word =
        sample.length > MAX_WORD_BYTES && !is_one_of(sample.bytes[0], "\" \t\r\n");

    if (sample.bytes[0] == '@' && sample.length < FOREIGN_SAMPLE_BYTES)
        refuse("a file's name, not its content", NPY_CURL_HINT, err);
    else if (sample.bytes[0] == '<' && has_word(sample, ">"))
        refuse("HTML or XML", "if it was downloaded, it may be an error page", err);
    else if (is_table(sample) || (!has_bracket && has_lines && has_fields))
        refuse("CSV or other plain text",
               "read a table of numbers with numpy.loadtxt, and send it as a .npy file", err);
    else if (!has_bracket && (has_fields || is_long_word))
        refuse_unknown(err); /* the bytes of 43.05 as a float32 spell "33,B" */
}

void foreign_explain(const char *bytes, size_t length, struct error *err)
{
    const struct sample sample = sample_of(bytes, length);
    const struct format *format = find_format(sample);

    if (format)
        refuse(format->name, format->advice, err);
    else if (is_text(sample, false))
        explain_text(sample, err);
    else if (length > 0 && !has_at(sample, AT(0, "{\"")) &&
             !(json_is_utf16(bytes, length) && is_text(sample, true)))
        refuse_unknown(err);
}

const char *foreign_name(const char *bytes, size_t length, size_t element_bytes)
{
    const struct sample sample = sample_of(bytes, length);
    const struct format *format = find_format(sample);

    if (npy_has_magic(sample.bytes, sample.length))
        return "a .npy file";
    if ((has_at(sample, AT(0, "[")) && count_numbers(sample, "[], \t\r\n") > 0) ||
        (has_at(sample, AT(0, "{")) && has_word(sample, "\"data\"")))
        return "JSON";
    /* Any other file may well be meant as a vector of bytes. */
    if (format == &multipart || (format && element_bytes > 1))
        return format->name;
    /* A few elements can spell digits by chance. */
    return element_bytes > 1 && length >= 8 && is_table(sample) ? "CSV or other plain text" : NULL;
}
