package io.github.kafkadedup.cli.command;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

class KeyFileTest {
    @TempDir
    Path folder;

    private List<String> read(byte[] content, String options) throws IOException {
        Path path = Files.write(folder.resolve("keys.csv"), content);
        List<String> keys = new ArrayList<>();
        CommandLine.populateCommand(
                        new KeyFile(),
                        options.isBlank() ? new String[0] : options.strip().split(" ", -1))
                .at(path)
                .read(key -> keys.add(String.join("/", key)));
        return keys;
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "order_id,note\n007,a\nA-1,b\n",
                "\uFEFFOrder ID;Note\r\n007;a,b\r\n\r\n;\r\nA-1;\r\n",
                "sep=;\nnote;ORDERID\n\"x;\ny\";\"007\"\nz;A-1",
                "Handled orders, March\t\n\n note \t order-id \n\t007\n\tA-1\n",
                "orderId|\r007|\rorderId|\rA-1|\r",
                "orderId\n007\nA-1\n"
            })
    void aSheetGivesTheSameKeysHoweverItWasSaved(String sheet) throws IOException {
        assertThat(read(sheet.getBytes(UTF_8), "--column orderId")).containsExactly("007", "A-1");
    }

    @Test
    void optionsSettleWhatIsAmbiguous() throws IOException {
        assertThat(read("\uFEFFa\r\n\r\nb\r\n".getBytes(UTF_8), "")).containsExactly("a", "b");
        assertThat(read(" a\u00a0\n".getBytes(UTF_8), "--trim")).containsExactly("a");
        assertThat(read(" a, b\n1.0\n".getBytes(UTF_8), "--exact")).containsExactly(" a, b", "1.0");
        assertThat(read(
                        "id\tshop\n1\tZoë\n".getBytes(StandardCharsets.UTF_16),
                        "--encoding UTF-16 --column shop --column id"))
                .containsExactly("Zoë/1");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "id,n~1.23457E+11,1|--column id|Row 2 of",
                "id;n~1.042;1|--column id|changed by a spreadsheet",
                "id,n~1042.0,1|--column id|changed by a spreadsheet",
                "id,n~a ,1|--column id|Add --trim",
                "id,n~,1|--column id|where a key should be",
                "id,n~a,1,2|--column id|more cells",
                "id,ID~a,b|--column id|Several columns",
                "key,n~a,1|--column id|is a heading with [id]",
                "id,n~a,1|--trim|Name the key's --column",
                "id~Zoë|--column id|--encoding",
                "Zoë|--trim|--encoding"
            })
    void whatCouldBeMisreadIsRefusedWithItsCause(String lines, String options, String cause) {
        assertThatThrownBy(() -> read(lines.replace('~', '\n').getBytes(StandardCharsets.ISO_8859_1), options))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining(cause);
    }
}
