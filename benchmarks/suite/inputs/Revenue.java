import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.countDistinct;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.sum;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Joins orders with their customers, and prints the revenue of each region. Usage: Revenue SIZE */
public final class Revenue {
    public static void main(String[] args) {
        long customerCount = 1_000_000L * Long.parseLong(args[0]);
        SparkSession spark = SparkSession.builder().appName("revenue").getOrCreate();
        Dataset<Row> customers = spark.range(customerCount)
                .select(col("id").as("customer"), expr("concat('region-', id * 7 % 20)").as("region"));
        Dataset<Row> orders = spark.range(3 * customerCount).select(
                expr("id * 7919 % " + customerCount).as("customer"),
                expr("id * 31 % 5003").as("product"),
                expr("id % 9973").as("cents"));
        orders.join(customers, "customer")
                .groupBy("region")
                .agg(sum("cents"), countDistinct("product"))
                .orderBy("region")
                .collectAsList()
                .forEach(System.out::println);
        spark.stop();
    }
}
