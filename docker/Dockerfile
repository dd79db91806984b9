FROM maven:3.9-eclipse-temurin-17 AS build
COPY . /src
RUN cd /src && mvn -B -q -DskipTests package -pl demo-consumer -am

FROM eclipse-temurin:17-jre
COPY --from=build /src/demo-consumer/target/demo-consumer.jar /demo-consumer.jar
USER nobody
ENTRYPOINT ["java", "-jar", "/demo-consumer.jar"]
